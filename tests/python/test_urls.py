"""URLs in Python and on the command line. The sources themselves are in tests/cpp/urls_test.cc."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, encode, make_folder, picture, write
from record_files import tar, tfrecord

import feedline as fl

SECRET = "hunter2"


def url(path):
    """It goes through fsspec as any other does, but needs no server."""
    pytest.importorskip("fsspec")
    return f"file://{path}"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    image = encode(picture(8, 6))
    make_folder(root / "photos", 4)
    write(root / "one/a.jpg", image)
    write(root / "masks/a.png", encode(picture(8, 6)[..., 0], "PNG"))
    write(root / "all.csv", b"path,label\none/a.jpg,3\n")
    for name in ("0.tar", "1.tar", "packed"):
        write(root / name, tar({"a.jpg": image, "a.cls": b"1"}))
    write(root / "records", tfrecord({"image": [image]}, {"image": [b"junk"]}))
    listed = {"id": 1, "file_name": "a.jpg", "height": 8, "width": 6}
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 2, 2]}
    write(root / "boxes.json", json.dumps({"images": [listed], "annotations": [box]}).encode())
    fl.prepare(fl.ImageFolder(root / "photos"), [fl.DecodeImage()], root / "set")
    return root


@pytest.mark.parametrize(
    "line",
    [
        *("photos", "photos/", "all.csv", "{0..1}.tar", "pack*", "records", "set"),
        *("one --annotations boxes.json", "one --masks masks"),
    ],
)
def test_check_finds_the_same_as_on_the_disk(inputs, line):
    def check(root):
        words = [word if word.startswith("-") else f"{root}/{word}" for word in line.split()]
        return cli("check", *words, "--json", code=int(line == "records")).stdout

    assert check(url(inputs)).replace("file://", "") == check(inputs)


def test_demo_takes_a_url(inputs):
    facts = json.loads(cli("demo", url(inputs / "photos"), "--samples", 8, "--json").stdout)
    assert facts["images"] == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run {}/spec.json", "a spec must be a local file"),
        ("check {}/spec.json", "a spec must be a local file"),
        ("check a {}/b", "give only one"),
        ("preview a -o {}/sheet.png", "the output must be a local file"),
    ],
)
def test_what_cannot_be_a_url_is_refused_without_its_secret(line, message):
    error = cli(*line.format(f"memory://me:{SECRET}@host").split(), code=2).stderr
    assert message in error
    assert SECRET not in error


def test_a_url_that_pathlib_has_spoilt():
    with pytest.raises(fl.ConfigError, match=r"ImageFolder: .*give a string with s3://$"):
        fl.ImageFolder(Path("s3://bucket/photos"))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int64", "float16", "float64"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_arrays_from_npy_files(tmp_path, dtype, version):
    arrays = {"image": picture(12, 5).reshape(3, 4, 5, 3), "label": np.arange(3).astype(dtype)}
    for name, array in arrays.items():
        with open(tmp_path / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
    source = fl.Arrays(**{name: url(tmp_path / f"{name}.npy") for name in arrays})
    batch = next(iter(fl.Loader(pickle.loads(pickle.dumps(source)), batch_size=3)))
    for name, array in arrays.items():
        np.testing.assert_array_equal(batch[name], array, strict=True)


def test_arrays_are_all_urls_or_none():
    with pytest.raises(fl.ConfigError, match="all must be, but label is not"):
        fl.Arrays(image="memory://images.npy", label=np.arange(3))
