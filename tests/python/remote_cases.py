"""Datasets, faults and checks for the tests of every URL scheme."""

import itertools
import json
import threading
import traceback

import numpy as np
import sounds
from helpers import AUGMENT, assert_same_batches, encode, make_folder, picture, write
from record_files import tar, tfrecord
from remote_servers import Reply

import feedline as fl

ODD_NAMES = ["a b+c.jpg", "100%.jpg", "é#1?.jpg", "x=y&z~(1).jpg"]
SOURCES = {
    "ImageFolder": (lambda at: fl.ImageFolder(at("images")), AUGMENT),
    "AudioFolder": (lambda at: fl.AudioFolder(at("sounds")), [fl.DecodeAudio()]),
    "FileList": (lambda at: fl.FileList(at("images/list.csv")), AUGMENT),
    "TFRecord": (lambda at: fl.TFRecord(at("shards/*.tfrecord")), AUGMENT),
    "WebDataset": (lambda at: fl.WebDataset(at("shards/{0..1}.tar")), AUGMENT),
    "Coco": (lambda at: fl.Coco(at("images"), at("coco.json")), AUGMENT),
    "PairedFolders": (lambda at: fl.PairedFolders(image=at("images"), other=at("images")), []),
    "Prepared": (lambda at: fl.Prepared(at("prepared")), []),
}


def make_data(root):
    """Writes the files that `SOURCES` open."""
    images = make_folder(root / "images", 12)
    for i, name in enumerate(ODD_NAMES):
        write(images / "class0/deeper" / name, encode(picture(30, 30, i)))
    paths = sorted(images.rglob("*.jpg"))
    names = [str(path.relative_to(images)) for path in paths]
    write(images / "list.csv", ("path,label\n" + "".join(f"{n},1\n" for n in names)).encode())
    for i in range(3):
        write(root / f"sounds/yes/{i}.wav", sounds.encode(sounds.sound(900, seed=i)))
    for i in range(2):
        files = [path.read_bytes() for path in paths[i::2]]
        write(root / f"shards/{i}.tfrecord", tfrecord(*({"image": [file]} for file in files)))
        write(root / f"shards/{i}.tar", tar({f"{n}.jpg": file for n, file in enumerate(files)}))
    coco = {
        "images": [{"id": 1, "file_name": "class0/000.jpg", "height": 40, "width": 70}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [5, 5, 40, 30]}],
        "categories": [{"id": 1, "name": "thing"}],
    }
    write(root / "coco.json", json.dumps(coco).encode())
    fl.prepare(fl.ImageFolder(images), [fl.DecodeImage()], root / "prepared")
    return root


def batches(source, ops=()):
    with fl.Loader(source, ops, batch_size=5, shuffle=True, seed=0, threads=3) as loader:
        return list(loader)


def assert_same_as_local(kind, root, url, query=""):
    make, ops = SOURCES[kind]
    expected = batches(make(lambda name: f"{root}/{name}"), ops)
    assert_same_batches(batches(make(lambda name: f"{url}/{name}{query}"), ops), expected)


def listed(tmp_path, url, name="images/class0/000.jpg"):
    """Returns a source of one file, which takes one request to read."""
    return fl.FileList(write(tmp_path / "list.csv", f"path,label\n{name},0\n".encode()), url)


def table_of(tmp_path, *paths):
    rows = "".join(f"{path},0\n" for path in paths)
    return write(tmp_path / "list.csv", f"path,label\n{rows}".encode())


def content(source, index=0):
    return bytes(source[index]["image"])


def troubles(every=3):
    """Makes some requests fail, each in a different way, but none twice in a row."""
    count, lock, spoiled = itertools.count(), threading.Lock(), set()

    def fault(request, reply):
        with lock:
            turn, rest = divmod(next(count), every)
            which = (request.method, request.target, request.headers.get("range"))
            if rest or which in spoiled:
                spoiled.discard(which)
                return reply
            spoiled.add(which)
        if turn % 5 < 2:
            return Reply((503, 429)[turn % 5], b"<Error><Code>SlowDown</Code></Error>")
        if turn % 5 == 2:
            threading.Event().wait(0.02)
        else:
            reply.cut_at = -1 if turn % 5 == 3 else len(reply.body) // 2
        return reply

    return fault


def everything_about(error):
    return "".join(traceback.format_exception(error)) + repr(error.__context__) + repr(error.args)


def everything_shown(source, cache):
    """Returns everything that a loader of `source` shows or stores."""
    with fl.Loader(source, AUGMENT, batch_size=4) as loader:
        list(loader)
        shown = [loader.spec(), loader.state_dict(), loader.explain(), loader.stats(), loader]
    names = source.column("path" if isinstance(source, fl.ImageFolder) else "shard")
    files = [(path, path.read_bytes()) for path in cache.rglob("*") if path.is_file()]
    return repr([shown, source, np.asarray(names).tolist(), files])
