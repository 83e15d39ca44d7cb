"""No message shows a URL's credentials, or lets a name control the terminal."""

import json
import pickle
import re
import traceback
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, encode, picture, write

import feedline as fl

pytestmark = pytest.mark.usefixtures("isolated")

SECRET = "hunter2"
# Each is refused before any request, and its host is a closed port on loopback.
HOST = "127.0.0.1:9"
URLS = [
    f"https://me:{SECRET}@{HOST}/a.tar",
    f"HTTPS://{SECRET}@{HOST}/a.tar",
    f"https://me:{SECRET}/+?# {SECRET}@{HOST}/a.tar",
    f"https://{HOST}/a.tar?token={SECRET}",
    f"https://{HOST}/a.tar?{SECRET}",
    f"https://{HOST}/a b.tar?name=it's mine&sig={SECRET}",
    f"https://{HOST}/a.tar#access_token={SECRET}",
    f"https://me:{SECRET * 20}@{HOST}/a.tar",
    f"s3://key:{SECRET}/{SECRET}@bucket/a.tar?sig={SECRET}",
]
HOSTILE = "a\x1b]0;title\x07\x9b2J\u202e\r\n[bold]b[link=c]"
ESCAPED = r"a\x1b]0;title\x07\u009b2J\u202e\r\n[bold]b[link=c]"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def all_text_of(error):
    """What a traceback, a logger or a debugger would show of `error` and of its chain."""
    text = "".join(traceback.format_exception(error))
    while error is not None:
        text += f"{error} {error!r} {error.args} {vars(error)}"
        error = error.__cause__ or error.__context__
    return text


def spec_of(source, **settings):
    return {"source": source, "ops": [], "settings": {"batch_size": 1, **settings}}


MISTAKES = {
    "a spec's URL": fl.Loader.from_spec,
    "a spec's URL as a Path": lambda url: fl.Loader.from_spec(Path(url)),
    "broken JSON": lambda url: fl.Loader.from_spec(json.dumps(spec_of(url))[:-1]),
    "a spec's source": lambda url: fl.Loader.from_spec(spec_of(url)),
    "a spec's setting": lambda url: fl.Loader.from_spec(spec_of({}, last=url)),
    "a list for a root": lambda url: fl.ImageFolder([url]),
    "a list in a list": lambda url: fl.WebDataset([[url]]),
    "a dict for paths": lambda url: fl.TFRecord({"train": url}),
    "a chain": lambda url: fl.WebDataset(f"simplecache::{url}"),
    "a chain for a folder": lambda url: fl.ImageFolder(f"filecache::{url}"),
    "a space": lambda url: fl.WebDataset(f" {url}"),
    "a line break": lambda url: fl.FileList(f"\n{url}"),
    "quotes": lambda url: fl.ImageFolder(f'"{url}"'),
    "two in one string": lambda url: fl.ImageFolder(f"a {url} {url}"),
    "a source": lambda url: fl.Loader(url, batch_size=1),
    "an operator's argument": fl.Resize,
    # These show only the ends of a long value.
    "a list for a spec": lambda url: fl.Loader.from_spec([url]),
    "bytes for a spec": lambda url: fl.Loader.from_spec(url.encode()),
    "a set for a root": lambda url: fl.ImageFolder({f"simplecache::{url}"}),
    "a dict for a source": lambda url: fl.Loader({url: 1}, batch_size=1),
    "an operator": lambda url: fl.Loader([1], [url], batch_size=1),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_misplaced_url_loses_its_credentials(mistake):
    for url in URLS:
        with pytest.raises(fl.ConfigError) as caught:
            MISTAKES[mistake](url)
        assert SECRET[:4] not in all_text_of(caught.value), url
        assert SECRET[-4:] not in all_text_of(caught.value), url


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("at https://me:word@host:8080/a@b?key=a@b: gone", "at https://host:8080/a@b: gone"),
        ("['http://h/a?t=1', 'http://u:p@h/b?t=2']", "['http://h/a', 'http://h/b']"),
        (r'"https:\/\/me:word@host\/a?t=1"', r'"https:\/\/host\/a"'),
        ("s3://key:with/a+slash@bucket/train-?", "s3://bucket/train-?"),
        ("https://host:8080/a@b", None),
        ("s3://bucket/train-?/year=2020/a&b=c", None),
        ("hf://datasets/org/name@main/a", None),
        ("abfs://container@account/a", None),
        ("/data/me:word@folder/a.jpg?size=2", None),
        ('https://host/a has no "b"; did you mean "c"?', None),
    ],
)
def test_only_credentials_are_removed(given, expected):
    for kind in (fl.Error, fl.ConfigError, fl.DeviceError, fl.DataError):
        assert str(pickle.loads(pickle.dumps(kind(given)))) == (expected or given)


@pytest.mark.parametrize("is_chained", [False, True])
def test_the_cause_from_the_users_own_code(is_chained):
    def download(sample):
        error = OSError(f"401 for url: {URLS[3]}")
        if is_chained:
            raise ValueError("no image") from error
        raise error

    with pytest.raises(fl.DataError) as caught:
        list(fl.Loader([{"x": 1}], [fl.Map(download)], batch_size=1))
    assert "in download" in all_text_of(caught.value)
    assert SECRET not in all_text_of(caught.value)


def test_reprs_and_explanations():
    place = fl.Ray(options={"runtime_env": {"working_dir": URLS[0]}})
    shown = [repr(place), repr(fl.On(place, [fl.DecodeImage()]))]
    source = fl.Arrays(x=np.arange(2))
    shown.append(fl.Loader(source, [fl.Rename({"x": URLS[0]})], batch_size=1).explain())
    for text in shown:
        assert f"https://{HOST}/a.tar" in text
        assert SECRET not in text


def test_a_bad_sample_that_is_nearly_a_url(tmp_path):
    write(tmp_path / "a.jpg", b"")
    table = write(tmp_path / "all.csv", f"path,label\na.jpg,0\nsee {URLS[0]},1\n".encode())
    with pytest.raises(fl.Error) as caught:
        fl.FileList(table)[1]
    assert f"see https://{HOST}/a.tar" in str(caught.value)
    assert SECRET not in all_text_of(caught.value)


@pytest.mark.parametrize(
    "line", ["check a --bogus {}", "{}", "check a --threads {}", "check x::{}"]
)
def test_the_command_line_shows_no_credentials(line):
    result = cli(*line.format(URLS[0]).split(), "--json", code=2)
    assert SECRET not in result.stdout + result.stderr


@pytest.fixture
def hostile(tmp_path):
    """A folder with a bad file and an empty class whose names would control a terminal."""
    write(tmp_path / "photos/good/a.jpg", encode(picture(8, 6)))
    (tmp_path / "photos" / HOSTILE).mkdir()
    return write(tmp_path / f"photos/good/{HOSTILE}.jpg", b"junk")


@pytest.mark.parametrize("command", ["check", "index"])
def test_a_bad_file_is_one_escaped_line(command, hostile):
    lines = cli(command, hostile.parents[1], code=1).stdout.splitlines()
    assert len(lines) == 2
    assert lines[0].startswith(f"{hostile.parent}/{ESCAPED}.jpg: ")


def test_a_warning_is_escaped(hostile):
    with pytest.warns(UserWarning, match=re.escape(ESCAPED)):
        fl.ImageFolder(hostile.parents[1])


def test_programs_get_the_true_name(hostile):
    facts = json.loads(cli("check", hostile.parents[1], "--json", code=1).stdout)
    assert facts["bad"][0]["path"] == str(hostile)
    with pytest.raises(fl.DataError) as caught:
        list(
            fl.Loader(
                fl.ImageFolder(hostile.parent, labeled=False), [fl.DecodeImage()], batch_size=2
            )
        )
    assert caught.value.sample == str(hostile)
    assert not CONTROL.search(str(caught.value))


@pytest.mark.parametrize(
    ("line", "code"),
    [("demo {} --samples 4", 0), ("check {}/{}", 2), ("run {}/{}", 2), ("cache --{}{}", 2)],
)
def test_no_command_prints_a_control_character(line, code, hostile):
    result = cli(*(word.format(hostile.parents[1], HOSTILE) for word in line.split()), code=code)
    assert ESCAPED in result.stderr
    assert not CONTROL.search(result.stdout + result.stderr)
