"""Which host gets which credentials, and what a spec keeps of a URL."""

import json
import pickle
from http.cookies import SimpleCookie

import aiohttp
import fsspec
import pytest
from helpers import encode, picture, run_python, write
from record_files import tar
from remote_cases import content, listed, table_of
from remote_servers import TOKEN, Reply, content_reply, web_site

import feedline as fl

pytestmark = pytest.mark.usefixtures("isolated")
IMAGES = {"own": encode(picture(4, 4, 0)), "other": encode(picture(4, 4, 1))}


async def own_client(**options):
    return aiohttp.ClientSession(headers={"X-Api-Key": TOKEN}, **options)


SETTINGS = {
    "header": {"headers": {"Authorization": f"Bearer {TOKEN}"}},
    "session header": {"client_kwargs": {"headers": {"X-Api-Key": TOKEN}}},
    "cookie": {"cookies": {"session": TOKEN}},
    "session cookie": {"client_kwargs": {"cookies": SimpleCookie(f"session={TOKEN}")}},
    "parameter": {"params": {"key": TOKEN}},
    "client": {"get_client": own_client},
}


@pytest.fixture
def hosts(serve, tmp_path):
    """A source's own server and another. Each has an a.jpg of its own."""
    servers = []
    for name in ("own", "other"):
        write(tmp_path / name / "a.jpg", IMAGES[name])
        servers.append(serve(web_site(tmp_path / name)))
    return servers


def open_listing(kind, own, tmp_path, paths):
    """A source whose table or annotations are on the server `own`."""
    folder = tmp_path / "own"
    if kind == "FileList":
        return fl.FileList(f"{own.url}/{table_of(folder, *paths).name}")
    images = [{"id": i, "file_name": p, "height": 4, "width": 4} for i, p in enumerate(paths)]
    write(folder / "coco.json", json.dumps({"images": images, "annotations": []}).encode())
    return fl.Coco(tmp_path, f"{own.url}/coco.json")


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("kind", ["FileList", "Coco"])
def test_settings_reach_only_the_sources_own_host(
    kind, settings, reader, hosts, tmp_path, monkeypatch
):
    own, other = hosts
    monkeypatch.setitem(fsspec.config.conf, "http", SETTINGS[settings])
    own.fault = lambda request, reply: (
        Reply(302, headers={"location": f"{other.url}/a.jpg"})
        if request.path.endswith("moved.jpg")
        else reply
    )
    paths = [f"{other.url}/a.jpg", f"{own.url}/a.jpg", f"{own.url}/moved.jpg"]
    source = open_listing(kind, own, tmp_path, paths)
    assert [content(source, i) for i in range(3)] == [IMAGES[n] for n in ("other", "own", "other")]
    assert all(TOKEN in repr(request) for request in own.requests)
    assert TOKEN not in repr(other.requests)


def test_a_local_table_has_no_host_but_its_root(reader, hosts, tmp_path, monkeypatch):
    own, _ = hosts
    headers = {"Authorization": TOKEN, "User-Agent": "my crawler"}
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": headers})
    own.fault = lambda request, reply: reply if "authorization" in request.headers else Reply(401)
    url = f"{own.url}/a.jpg"
    # Without a header, the first row is looked up while the table is still being read.
    table = write(tmp_path / "list.txt", f"#{url} 0\n{url} 0\n".encode())
    with pytest.raises(fl.Error, match=r"answers 401 .*give this host as its root"):
        fl.FileList(table)
    assert {request.headers["user-agent"] for request in own.requests} == {"my crawler"}
    assert TOKEN not in repr(own.requests)
    assert content(fl.FileList(table, root=own.url)) == IMAGES["own"]


def test_a_scheme_that_logs_in_to_the_host_of_its_url(tmp_path, monkeypatch):
    logins = []

    class LoggingIn(fsspec.implementations.local.LocalFileSystem):
        protocol = "login"
        _get_kwargs_from_urls = staticmethod(lambda url: {"host": url.split("/")[2]})
        _strip_protocol = classmethod(lambda _, url: str(tmp_path / url.split("/")[-1]))

        def __init__(self, host, password, **options):
            logins.append((host, password))
            super().__init__(**options)

    fsspec.register_implementation("login", LoggingIn, clobber=True)
    monkeypatch.setitem(fsspec.config.conf, "login", {"password": TOKEN})
    write(tmp_path / "a.jpg", b"content")
    source = fl.FileList(table_of(tmp_path, "a.jpg", "login://other/a.jpg"), "login://own")
    assert content(source) == b"content"
    with pytest.raises(fl.Error, match="only to the source's own host"):
        source[1]
    assert logins == [("own", TOKEN)]


@pytest.fixture
def by_user(serve):
    """A URL whose files hold the user's name, and which refuses the user "typo"."""

    def answer(request):
        login = aiohttp.BasicAuth.decode(request.headers["authorization"]).login
        return Reply(401) if login == "typo" else content_reply(request, login.encode())

    return serve(answer).url.replace("://", "://{}@")


def test_a_source_never_gets_the_files_of_another_user(by_user, tmp_path):
    first = listed(tmp_path, by_user.format("ann:1"), "a.jpg")
    with pytest.raises(fl.ConfigError, match="as another user"):
        listed(tmp_path, by_user.format("bob:2"), "a.jpg")
    assert content(first) == b"ann"


def test_a_login_may_be_corrected_and_renewed(by_user, tmp_path):
    with pytest.raises(fl.Error, match="401"):
        listed(tmp_path, by_user.format("typo:1"), "a.jpg")
    for login in ("ann:1", "ann:2"):
        assert content(listed(tmp_path, by_user.format(login), "a.jpg")) == b"ann"


@pytest.fixture
def versioned(serve):
    """A server whose files hold "old" for a query with the value "v1", and else "new"."""

    def answer(request):
        text = b"old" if "v1" in request.query.values() else b"new"
        if request.path.endswith(".csv"):
            return content_reply(request, b"path,label\na.jpg,0\n")
        return content_reply(request, tar({"0.jpg": text}) if ".tar" in request.path else text)

    return serve(answer)


READ_ELSEWHERE = """
    import pickle, sys, feedline as fl
    for open_source in (
        lambda: fl.Loader.from_spec(sys.argv[1]).dataset,
        lambda: pickle.loads(bytes.fromhex(sys.argv[2])),
    ):
        try:
            print(bytes(open_source()[0]["image"]).decode())
        except fl.ConfigError as error:
            print(error)
"""


def read_in_another_process(source):
    spec = json.dumps(fl.Loader(source, batch_size=1).spec())
    assert TOKEN not in spec
    assert TOKEN.encode() not in pickle.dumps(source)
    return run_python(READ_ELSEWHERE, spec, pickle.dumps(source).hex()).splitlines()


@pytest.mark.parametrize(
    ("kind", "end"),
    [
        (fl.WebDataset, "0.tar?versionId=v1"),
        (fl.WebDataset, f"{{0..1}}.tar?X-Amz-Signature={TOKEN}&versionId=v1&token={TOKEN}"),
        (fl.WebDataset, "0.tar?generation=v1&alt=media"),
        (fl.FileList, f"all.csv?ref=v1&api_key={TOKEN}"),
    ],
)
def test_a_spec_keeps_the_version_but_no_credential(kind, end, versioned):
    source = fl.Subset(kind(f"{versioned.url}/{end}"), [0])
    assert read_in_another_process(source) == ["old", "old"]


@pytest.mark.parametrize("query", ["edition=v1", f"edition=v1&{TOKEN}"])
def test_a_parameter_that_may_be_either_is_not_dropped_in_silence(query, versioned):
    source = fl.WebDataset(f"{versioned.url}/0.tar?{query}")
    for message in read_in_another_process(source):
        assert 'has REDACTED for "edition"' in message


def test_the_process_that_wrote_a_spec_still_has_the_whole_url(versioned):
    url = versioned.url.replace("://", f"://me:{TOKEN}@")
    source = fl.WebDataset(f"{url}/0.tar?versionId=v1&edition=2&token={TOKEN}")
    first = versioned.requests[-1]
    assert content(fl.Loader.from_spec(fl.Loader(source, batch_size=1).spec()).dataset) == b"old"
    assert versioned.requests[-1].target == first.target
    assert versioned.requests[-1].headers["authorization"] == first.headers["authorization"]
