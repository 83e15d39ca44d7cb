"""s3:// against rclone, and gs:// and hf:// against imitations. All are on loopback."""

import json
import os
import re
import shutil

import fsspec
import pytest
from helpers import run_python, write
from record_files import tar
from remote_cases import (
    ODD_NAMES,
    SOURCES,
    assert_same_as_local,
    content,
    everything_about,
    everything_shown,
    listed,
    troubles,
)
from remote_hubs import google, hugging_face
from remote_servers import (
    KEY,
    SECRET,
    TOKEN,
    Reply,
    find_rclone,
    forward_to,
    make_certificate,
    s3_server,
    web_site,
)

import feedline as fl

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("isolated")]
FILE = "images/class0/000.jpg"


@pytest.fixture(scope="module")
def root(remote_data):
    return remote_data


@pytest.fixture(scope="module")
def rclone(root, tmp_path_factory):
    if not find_rclone():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs rclone, or micromamba")
    for i in range(1100):
        write(root.parent / f"many/{i // 100}/{i}.jpg", b"%d" % i)
    with s3_server(root.parent, tmp_path_factory.mktemp("rclone")) as url:
        yield url


@pytest.fixture
def proxy(isolated, serve, rclone, monkeypatch):
    server = serve(forward_to(rclone))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


@pytest.fixture
def no_keys(isolated, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


def native(server):
    return [request for request in server.requests if request.is_native]


@pytest.mark.parametrize("kind", SOURCES)
def test_batches_equal_the_local_ones_despite_trouble(kind, proxy, root):
    proxy.fault = troubles(every=5)
    assert_same_as_local(kind, root, "s3://data")
    assert native(proxy)
    assert all(request.is_native for request in proxy.requests if _is_download(request))


def _is_download(request):
    return request.method == "GET" and "list-type" not in request.query


@pytest.mark.parametrize("kind", ["ImageFolder", "TFRecord"])
def test_reading_by_fsspec(kind, proxy, root, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_READER", "fsspec")
    proxy.fault = troubles(every=11)
    assert_same_as_local(kind, root, "s3://data")
    assert not native(proxy)


def test_a_listing_of_several_pages(proxy, root):
    proxy.fault = troubles(every=2)
    ours, local = fl.ImageFolder("s3://many"), fl.ImageFolder(root.parent / "many")
    assert any("continuation-token" in request.query for request in proxy.requests)
    names = [path.replace(f"{root.parent}/", "s3://") for path in local.column("path")]
    assert list(ours.column("path")) == names
    assert content(ours, 1099) == content(local, 1099)


def test_what_is_missing(proxy, root):
    for url in ("s3://data/nothing", "s3://nothing/images", "s3://data/image"):
        with pytest.raises(fl.ConfigError, match=url):
            fl.ImageFolder(url)
    proxy.fault = lambda request, reply: Reply(404) if "000.jpg" in request.path else None
    with pytest.raises(fl.DataError, match=f"s3://data/{FILE}: cannot open the file"):
        fl.ImageFolder("s3://data/images")[0]


def test_a_changed_object_is_noticed(reader, proxy, root):
    shard = write(root.parent / f"data/{reader}.tar", tar({"0.jpg": b"a" * 900}))
    source = fl.WebDataset(f"s3://data/{reader}.tar")
    write(shard, tar({"0.jpg": b"b" * 900}))
    with pytest.raises(fl.DataError, match="has changed on the server"):
        source[0]


@pytest.mark.parametrize("where", ["variables", "url", "profile", "process", "fsspec"])
def test_credentials_are_found_and_never_shown(
    where, proxy, no_keys, cache, tmp_path, capfd, monkeypatch
):
    url = f"s3://{KEY}:{SECRET}@data/images" if where == "url" else "s3://data/images"
    if where == "variables":
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        monkeypatch.setenv("AWS_SESSION_TOKEN", TOKEN)
    elif where == "fsspec":
        monkeypatch.setitem(fsspec.config.conf, "s3", {"key": KEY, "secret": SECRET})
    elif where != "url":
        keys = {"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": SECRET}
        keys = write(
            tmp_path / "keys", json.dumps(keys | {"Expiration": "2999-01-01T00:00Z"}).encode()
        )
        lines = f"aws_access_key_id={KEY}\naws_secret_access_key={SECRET}"
        lines = lines if where == "profile" else f"credential_process=cat {keys}"
        config = write(tmp_path / "config", f"[profile p]\nregion=eu-north-1\n{lines}".encode())
        monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
        monkeypatch.setenv("AWS_PROFILE", "p")
    # The keys of a URL last as long as the process, so that one gets a process of its own.
    if where == "url":
        program = """
            import pathlib, sys, feedline as fl, remote_cases
            source = fl.ImageFolder(sys.argv[1])
            print(remote_cases.everything_shown(source, pathlib.Path(sys.argv[2])))
        """
        shown = run_python(program, url, cache)
    else:
        source = fl.ImageFolder(url)
        shown = everything_shown(source, cache)
        echo = f"<Error><Code>AccessDenied</Code><Message>{KEY} {TOKEN}</Message></Error>"
        proxy.fault = lambda request, reply: Reply(403, echo.encode())
        for fail in (lambda: source[0], lambda: fl.ImageFolder(url)):
            with pytest.raises(fl.Error, match="403 AccessDenied; check the credentials") as caught:
                fail()
            shown += everything_about(caught.value)
    shown += repr(capfd.readouterr())
    assert "s3://data/images" in shown
    assert not re.search("|".join(map(re.escape, [KEY, TOKEN, *SECRET.split("/")[1:]])), shown)
    headers = native(proxy)[0].headers
    assert headers.get("x-amz-security-token") == (TOKEN if where == "variables" else None)
    assert ("/eu-north-1/" in headers["authorization"]) == (where in ("profile", "process"))


def test_the_server_checks_signatures_and_a_refusal_is_not_retried(proxy, monkeypatch):
    source = fl.ImageFolder("s3://data/images")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(fl.Error, match="403 SignatureDoesNotMatch") as caught:
        source[0]
    assert (type(caught.value), len(native(proxy))) == (fl.Error, 1)


def test_expired_keys_are_renewed(proxy, no_keys, root, tmp_path, monkeypatch):
    def log_in(token):
        lines = (
            f"aws_access_key_id={KEY}\naws_secret_access_key={SECRET}\naws_session_token={token}"
        )
        write(tmp_path / "keys", f"[default]\n{lines}".encode())
        proxy.fault = lambda request, reply: (
            None
            if request.headers["x-amz-security-token"] == token
            else Reply(400, b"<Error><Code>ExpiredToken</Code></Error>")
        )

    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    log_in("first")
    source = fl.ImageFolder("s3://data/images")
    content(source)
    log_in("second")
    assert content(source) == (root / FILE).read_bytes()
    tokens = [request.headers["x-amz-security-token"] for request in native(proxy)]
    assert tokens == ["first", "first", "second"]


def test_a_bucket_in_another_region_whose_reader_pays(proxy, root, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"requester_pays": True})
    moved = b"<Error><Code>PermanentRedirect</Code></Error>"
    proxy.fault = lambda request, reply: (
        None
        if "/ap-south-1/" in request.headers["authorization"]
        else Reply(301, moved, {"x-amz-bucket-region": "ap-south-1"})
    )
    assert_same_as_local("WebDataset", root, "s3://data")
    assert {request.headers["x-amz-request-payer"] for request in native(proxy)} == {"requester"}


@pytest.mark.parametrize("secret", [SECRET, SECRET * 3], ids=["short", "over a block"])
def test_a_bucket_in_the_hosts_name_is_signed_as_botocore_would(
    secret, serve, tmp_path, monkeypatch
):
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    proxy = serve(lambda request: Reply(200, b"content"))  # So that no name is looked up.
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://localhost:9")
    monkeypatch.setenv("AWS_SESSION_TOKEN", TOKEN)
    style = {"config_kwargs": {"s3": {"addressing_style": "virtual"}}}
    monkeypatch.setitem(fsspec.config.conf, "s3", style)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    # Names of every length meet every case of the hash's padding.
    names = [*ODD_NAMES, *("a" * length + ".jpg" for length in range(1, 65))]
    table = "path,label\n" + "".join(f"a/{name},0\n" for name in names)
    source = fl.FileList(write(tmp_path / "list.csv", table.encode()), "s3://data")
    for i, name in enumerate(names):
        assert content(source, i) == b"content"
        request = native(proxy)[-1]
        assert request.path == f"http://data.localhost:9/a/{name}"
        signed = {name: value for name, value in request.headers.items() if "x-amz-" in name}
        theirs = AWSRequest("GET", request.target, signed)
        theirs.context["timestamp"] = signed["x-amz-date"]
        signer = S3SigV4Auth(Credentials(KEY, secret, TOKEN), "s3", "us-east-1")
        text = signer.string_to_sign(theirs, signer.canonical_request(theirs))
        assert request.headers["authorization"].endswith(signer.signature(text, theirs))


def test_a_public_bucket(no_keys, serve, root, tmp_path, monkeypatch):
    server = serve(web_site(root.parent))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    with pytest.raises(fl.Error, match=r"no credentials.*FSSPEC_S3_ANON=true"):
        listed(tmp_path, "s3://data")
    monkeypatch.setitem(fsspec.config.conf, "s3", {"anon": True})
    assert content(listed(tmp_path, "s3://data")) == (root / FILE).read_bytes()
    assert "authorization" not in native(server)[0].headers


def test_https_with_amazons_setting_for_certificates(serve, rclone, root, tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path / "certificate.pem")
    server = serve(forward_to(rclone), certificate)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    assert_same_as_local("TFRecord", root, "s3://data")
    assert native(server)


def test_a_forked_child_reads_beside_its_parent(proxy, root):
    program = """
        import os, sys, warnings
        from remote_cases import assert_same_as_local
        warnings.simplefilter("ignore", DeprecationWarning)
        assert_same_as_local("ImageFolder", sys.argv[1], "s3://data")
        child = os.fork()
        assert_same_as_local("WebDataset", sys.argv[1], "s3://data")
        if child:
            print(os.waitpid(child, 0)[1])
    """
    assert run_python(program, root) == "0\n"


# These clients read their settings when they are imported, so they get a new process.
HUB_PROGRAM = """
    import os, pathlib, sys
    def keep_to_loopback(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo"):
            host = arguments[1][0] if event == "socket.connect" else arguments[0]
            assert host == "127.0.0.1" or print("refused:", host, file=sys.stderr)
    sys.addaudithook(keep_to_loopback)

    import fsspec, pytest, feedline as fl
    from remote_cases import *
    root, url, cache = pathlib.Path(sys.argv[1]), sys.argv[2], pathlib.Path(sys.argv[3])
    for kind in SOURCES:
        assert_same_as_local(kind, root, url)
    print(everything_shown(fl.ImageFolder(url + "/images"), cache))
    for make in (fl.ImageFolder, fl.WebDataset):
        with pytest.raises(fl.ConfigError):
            make(url + "/nothing")

    for reader in ("fsspec", "libcurl"):
        os.environ["FEEDLINE_REMOTE_READER"] = reader
        assert_same_as_local("TFRecord", root, url)
        write(root / "changing.tar", tar({"0.jpg": b"a" * 900}))
        source = fl.WebDataset(url + "/changing.tar")
        write(root / "changing.tar", tar({"0.jpg": b"b" * 900}))
        with pytest.raises(fl.DataError, match="has changed on the server"):
            source[0]

    source = fl.ImageFolder(url + "/images")
    os.environ["HF_TOKEN"] += "-wrong"
    fsspec.config.conf["gs"]["token"] += "-wrong"
    for fail in (lambda: source[0], lambda: fl.ImageFolder(url + "/images")):
        with pytest.raises(fl.Error, match="check the credentials") as caught:
            fail()
        print(everything_about(caught.value))
"""


@pytest.mark.parametrize("url", ["gs://data", "hf://datasets/us/data"])
def test_a_service_with_tokens(url, serve, root, cache, tmp_path, monkeypatch):
    root = shutil.copytree(root, tmp_path / "data")
    downloads = serve(web_site(root))
    server = serve(google(root) if url.startswith("gs") else hugging_face(root, downloads.url))
    trouble = troubles(every=15)
    server.fault = lambda request, reply: trouble(request, reply) if request.is_native else None
    for name in ("STORAGE_EMULATOR_HOST", "HF_ENDPOINT"):
        monkeypatch.setenv(name, server.url)
    for name in ("FSSPEC_GS_TOKEN", "HF_TOKEN"):
        monkeypatch.setenv(name, TOKEN)
    shown = run_python(HUB_PROGRAM, root, url, cache)
    assert url in shown
    assert TOKEN not in shown
    assert len(native(server) + native(downloads)) > 100
    assert any({"pageToken", "cursor"} & request.query.keys() for request in server.requests)
    assert not any("authorization" in request.headers for request in downloads.requests)
