"""The loaders whose specs, states and prepared sets are stored in the folder format_1.

That folder holds what the first release wrote, with digests of the batches that it gave. Never
change it: every later release must open those bytes. It was made by running this file under that
release, so the cases use only that release's arguments.
"""

import hashlib
import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import sounds
from helpers import MEAN, STD, encode, picture, write
from record_files import tar, tfrecord

import feedline as fl

FORMAT_1 = Path(__file__).parent / "format_1"
SIZE = 10
CROP = [fl.DecodeImage(), fl.RandomResizedCrop(6), fl.RandomHorizontalFlip()]
TRAINING = [*CROP, fl.ColorJitter(0.4), fl.ToTensor(), fl.Normalize(MEAN, STD)]
DETECTION = [fl.DecodeImage(), fl.RandomHorizontalFlip(), fl.Resize((8, 8)), fl.PadBatch()]


def photos(root):
    return fl.ImageFolder(root / "photos")


def loader(source, ops=(), **settings):
    return fl.Loader(source, ops, **{"batch_size": 3, "seed": 7} | settings)


def shuffled(source, ops=(), **settings):
    return loader(source, ops, shuffle=True, **settings)


def rows():
    return [{"image": picture(6, 6, i), "label": i % 3} for i in range(SIZE)]


class Squares:
    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        return {"image": picture(6, 6, index), "label": index * index}


def torch_subset(root):
    import torch
    import torchvision

    return torch.utils.data.Subset(torchvision.datasets.ImageFolder(root / "photos"), range(1, 9))


def hugging_face(root):
    import datasets

    files = [{"bytes": path.read_bytes(), "path": None} for path in sorted(root.glob("photos/*/*"))]
    table = datasets.Dataset.from_dict({"image": files, "label": [i % 3 for i in range(SIZE)]})
    return table.cast_column("image", datasets.Image())


# Each takes the folder of the data.
WITH_SPEC = {
    "ImageFolder": lambda root: shuffled(photos(root), TRAINING),
    "unseeded": lambda root: fl.Loader(photos(root), CROP, batch_size=3, shuffle=True),
    "sequential": lambda root: loader(photos(root), CROP, last="pad"),
    "one rank of two": lambda root: shuffled(
        photos(root), CROP, batch_size=1, rank=1, world_size=2
    ),
    "cached": lambda root: shuffled(photos(root), CROP, cache=fl.Cache("1MB", after="auto")),
    "branches": lambda root: shuffled(
        photos(root),
        [*CROP, fl.RandomApply([fl.Grayscale(3)]), fl.Views({"a": [fl.Pad(1)], "b": []})],
    ),
    "AudioFolder": lambda root: shuffled(
        fl.AudioFolder(root / "clips"), [fl.DecodeAudio(), fl.RandomCropAudio(50)]
    ),
    "FileList": lambda root: shuffled(fl.FileList(root / "list.csv", fields=["note"]), CROP),
    "FileList without a header": lambda root: shuffled(fl.FileList(root / "list.txt"), CROP),
    "TFRecord": lambda root: shuffled(fl.TFRecord(root / "records-*.tfrecord"), CROP),
    "WebDataset": lambda root: shuffled(fl.WebDataset(root / "shard.tar"), CROP),
    "Coco": lambda root: shuffled(fl.Coco(root / "photos", root / "coco.json", True), DETECTION),
    "PairedFolders": lambda root: shuffled(
        fl.PairedFolders(image=root / "photos", mask=root / "masks"),
        [fl.DecodeImage(), fl.DecodeMask(), *CROP[1:]],
    ),
    "Arrays": lambda root: shuffled(
        fl.Arrays(image=np.load(root / "images.npy", mmap_mode="r")), CROP[1:]
    ),
    "Subset": lambda root: shuffled(fl.Subset(photos(root), [9, 0, 4, 4, 2, 7, 1]), CROP),
    "Concat": lambda root: shuffled(fl.Concat([photos(root), fl.Subset(photos(root), [3])]), CROP),
    "Prepared": lambda root: shuffled(fl.Prepared(root / "sets/plain"), SETS["plain"][1]),
    "Prepared with a Map": lambda root: shuffled(
        fl.Prepared(root / "sets/map"), [fl.RandomCrop(4)]
    ),
    "indices": lambda root: loader(photos(root), CROP, sampler=[5, 5, 1, 8, 0, 2, 3]),
    "Weighted": lambda root: loader(photos(root), CROP, sampler=fl.Weighted(balance="label")),
    "RepeatedAugmentation": lambda root: loader(
        photos(root), CROP, sampler=fl.RepeatedAugmentation(2)
    ),
    "Buckets": lambda root: loader(
        fl.AudioFolder(root / "clips"),
        [fl.DecodeAudio(), fl.PadBatch()],
        sampler=fl.Buckets("duration", boundaries=[0.015]),
    ),
    "Blocks": lambda root: loader(photos(root), CROP, sampler=fl.Blocks(2, 2)),
}
WITHOUT_SPEC = {
    "list": lambda root: shuffled(rows(), CROP[1:]),
    "unseeded list": lambda root: fl.Loader(rows(), CROP[1:], batch_size=3, shuffle=True),
    "own class": lambda root: shuffled(Squares(), CROP[1:]),
    "Subset of an own class": lambda root: shuffled(fl.Subset(Squares(), range(2, 9)), CROP[1:]),
    "Map": lambda root: shuffled(photos(root), SETS["map"][1]),
    "sampler function": lambda root: loader(rows(), sampler=lambda epoch: np.roll(range(9), epoch)),
    "torch Subset": lambda root: shuffled(torch_subset(root), CROP[1:]),
    "Hugging Face": lambda root: shuffled(hugging_face(root), CROP[1:]),
}


def brighten(image):
    return image // 2 + 100


def add_noise(image, rng):
    return image ^ rng.integers(0, 4, image.shape, np.uint8)


# The source, the whole pipeline, and how many of its steps are prepared.
SETS = {
    "plain": (photos, [fl.DecodeImage(), fl.Resize(6), fl.RandomCrop(4), fl.ToTensor()], 2),
    "map": (
        photos,
        [
            fl.DecodeImage(),
            fl.Map(brighten, "image"),
            fl.Resize(6),
            fl.Map(add_noise, "image", True),
        ],
        3,
    ),
    "views": (
        photos,
        [
            fl.DecodeImage(),
            fl.Resize((4, 4)),
            fl.Views({"a": [fl.Map(brighten, "image")], "b": []}),
            fl.RandomHorizontalFlip(),
            fl.Map(lambda label: label + 1, "label"),
        ],
        3,
    ),
    "own-class": (lambda root: Squares(), [fl.Map(lambda n: -n, "label"), fl.RandomCrop(4)], 1),
    "list": (lambda root: rows(), [fl.Pad(1), fl.RandomCrop(4)], 1),
    "hugging-face": (hugging_face, [fl.Resize(6), fl.RandomCrop(4)], 1),
}
NEED_FRAMEWORKS = {"torch Subset", "Hugging Face", "hugging-face"}


def digest(loader):
    """Covers the rest of the epoch, and all of the next."""
    result = hashlib.sha256()
    for batch in [*loader, *loader]:
        for name, values in batch.items():
            for value in map(np.asarray, values):
                result.update(f"{name} {value.dtype} {value.shape}".encode() + value.tobytes())
    return result.hexdigest()[:16]


def write_data(root):
    names = [f"{'ab'[i % 3 == 0]}/{i}" for i in range(SIZE)]
    files = [encode(picture(8 + i, 16 - i, i), quality=30, optimize=True) for i in range(SIZE)]
    coco = {"images": [], "annotations": [], "categories": [{"id": 3, "name": "thing"}]}
    for i, (name, file) in enumerate(zip(names, files, strict=True)):
        write(root / f"photos/{name}.jpg", file)
        write(root / f"masks/{name}.png", encode(picture(8 + i, 16 - i, i)[..., 0] // 100, "PNG"))
        write(
            root / f"clips/{name}.wav", sounds.encode(sounds.sound(80 + 9 * i, 1, i), 8000, "WAV")
        )
        coco["images"].append(
            {"id": i, "file_name": f"{name}.jpg", "height": 8 + i, "width": 16 - i}
        )
        thing = {"id": i, "image_id": i, "category_id": 3, "bbox": [1, 1, 4, 5], "iscrowd": 0}
        coco["annotations"] += [thing | {"segmentation": [[1, 1, 5, 1, 5, 6]]}] * (i % 4 > 0)
    write(root / "coco.json", json.dumps(coco).encode())
    lines = [f"photos/{name}.jpg,{name[0]},n{i}\n" for i, name in enumerate(names)]
    write(root / "list.csv", "".join(["path,label,note\n", *lines]).encode())
    write(
        root / "list.txt",
        "".join(f"photos/{n}.jpg {i % 2}\n" for i, n in enumerate(names)).encode(),
    )
    records = [{"image": [file], "label": [i]} for i, file in enumerate(files)]
    write(root / "records-0.tfrecord", tfrecord(*records[:4]))
    write(root / "records-1.tfrecord", tfrecord(*records[4:]))
    members = [[(f"{i}.jpg", file), (f"{i}.cls", b"%d" % i)] for i, file in enumerate(files[:7])]
    write(root / "shard.tar", tar([member for pair in members for member in pair]))
    array = io.BytesIO()
    np.save(array, np.stack([row["image"] for row in rows()]))
    write(root / "images.npy", array.getvalue())


def record_states(make):
    """The positions lie in the first epoch, between two epochs, and in a later one."""
    recorded = []
    for epochs, steps in [(0, 1), (1, 0), (2, 2)]:
        running, resumed = make(), make()
        for _ in range(epochs):
            list(running)
        batches = iter(running)
        for _ in range(steps):
            next(batches)
        resumed.load_state_dict(running.state_dict())
        recorded.append({"state": running.state_dict(), "batches": digest(resumed)})
    return recorded


def write_all(root):
    write_data(root)
    sets = {}
    for name, (source, ops, _) in SETS.items():
        fl.prepare(source(root), ops, root / "sets" / name)
        (root / "sets" / name / ".feedline-lock").unlink()
        sets[name] = digest(shuffled(source(root), ops))
    loaders = {}
    for name, make in (WITH_SPEC | WITHOUT_SPEC).items():
        loaders[name] = {"states": record_states(lambda make=make: make(root))}
        if name in WITH_SPEC:
            loaders[name] |= {"spec": make(root).spec(), "batches": digest(make(root))}
    lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in loaders.items()]
    text = "{\n" + ",\n".join(lines).replace(str(root), "$ROOT") + "\n}\n"
    write(root / "loaders.json", text.encode())
    write(root / "sets.json", json.dumps(sets, indent=0).encode() + b"\n")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))  # A prepared set holds its samples' paths, so give a neutral one.
    shutil.copytree(sys.argv[1], FORMAT_1)
