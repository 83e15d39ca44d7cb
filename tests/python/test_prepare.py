"""Prepared pipelines give the batches of unprepared ones. test_prepare_folder.py has the files."""

import functools
import json
import os
import pickle
import shutil
import warnings

import numpy as np
import pytest
import sounds
from declarations import declared, pure
from helpers import MEAN, STD, assert_same_batches, cli, encode, make_folder, picture, write
from numpy.testing import assert_array_equal

import feedline as fl

pytestmark = pytest.mark.filterwarnings("ignore:prepare. the data will grow")
FLOATS = [fl.ToTensor(), fl.Normalize(MEAN, STD)]
TRAINING = [fl.DecodeImage(), fl.Resize(32), fl.RandomResizedCrop(16), *FLOATS]


def batches(source, ops, **settings):
    settings = {"batch_size": 4, "shuffle": "sampler" not in settings, "seed": 3} | settings
    with fl.Loader(source, ops, **settings) as loader:
        return [*loader, *loader]


def assert_same_after_any_prefix(source, ops, length, root):
    """`length` is that of the longest deterministic one."""
    expected = batches(source, ops)
    whole = fl.prepare(source, ops, root / "whole")
    assert whole.remaining_ops == ops[length:]
    assert_same_batches(batches(whole, whole.remaining_ops), expected)
    for count in range(length + 1):
        fl.prepare(source, ops[:count], root / str(count))
        assert_same_batches(batches(fl.Prepared(root / str(count)), ops), expected)


def stored_bytes(path):
    return sum(file.stat().st_size for file in path.glob("*.tfrecord"))


def brighten(image):
    return image // 2 + 100


def add_noise(image, rng):
    return image ^ rng.integers(0, 4, image.shape, np.uint8)


PIPELINES = {
    "training": (2, TRAINING),
    "validation": (5, [fl.DecodeImage(), fl.Resize(32), fl.CenterCrop(24), *FLOATS]),
    "lists": (2, [fl.DecodeImage("UNCHANGED"), fl.Resize((9, 9)), fl.RandomVerticalFlip()]),
    "layouts": (4, [fl.DecodeImage("L"), fl.ToTensor("float16"), fl.Pad(2), fl.Resize((8, 9))]),
    "padding": (2, [fl.DecodeImage(), fl.Resize(12), fl.PadBatch()]),
    "mixing": (3, [fl.DecodeImage(), fl.Letterbox(12), fl.ToTensor(), fl.MixUp(num_classes=3)]),
    "drawn filter": (1, [fl.DecodeImage(), fl.Resize(9, ["nearest", "bicubic"])]),
    "blurs": (2, [fl.DecodeImage(), fl.GaussianBlur(3, 1.0), fl.GaussianBlur(5, (0.1, 2))]),
    "maps": (2, [fl.DecodeImage(), pure(brighten, "image"), pure(add_noise, "image", True)]),
    "views": (
        2,
        [
            fl.DecodeImage(),
            fl.Views({"a": [fl.Resize((9, 9))], "b": [pure(brighten, "image")]}),
            fl.Views({"c": [fl.RandomCrop(4)]}, field="a"),
        ],
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_images(folder, tmp_path, name):
    length, ops = PIPELINES[name]
    assert_same_after_any_prefix(fl.ImageFolder(folder), ops, length, tmp_path)


@pytest.mark.parametrize("normalize", [False, True])
def test_boxes_and_masks(data, tmp_path, normalize):
    coco = fl.Coco(data / "coco/val2017", data / "coco/annotations/instances_val2017.json", True)
    ops = [fl.DecodeImage(), fl.Resize(48), fl.SanitizeBoundingBoxes(4)]
    if normalize:
        ops += [
            fl.ConvertBoundingBoxFormat("CXCYWH"),
            fl.ConvertBoundingBoxFormat("XYWH", normalize=True),
        ]
    rest = [] if normalize else [fl.RandomCrop(32), fl.SanitizeBoundingBoxes(), fl.PadBatch()]
    assert_same_after_any_prefix(fl.Subset(coco, range(5)), ops + rest, len(ops), tmp_path)


def clips(root, format, frames=9000):
    for i in range(6):
        wave, rate = sounds.sound(frames + 700 * i, 2, i), (16000, 22050)[i % 2]
        write(root / "ab"[i % 2] / f"{i}.{format.lower()}", sounds.encode(wave, rate, format))
    return fl.AudioFolder(root)


@pytest.mark.parametrize(
    ("length", "ops"),
    [
        (1, [fl.DecodeAudio(), fl.RandomCropAudio(seconds=0.1)]),
        (2, [fl.DecodeAudio(8000), fl.TrimSilence(), fl.RandomCropAudio(seconds=0.1)]),
        (
            3,
            [
                fl.DecodeAudio(16000),
                fl.MelSpectrogram(n_mels=80),
                fl.AmplitudeToDB(),
                fl.TimeMasking(5),
            ],
        ),
        (3, [fl.DecodeAudio(8000, mono=False), fl.Spectrogram(), fl.PadAudio(9), fl.PadBatch()]),
        (4, [fl.DecodeAudio(), fl.Spectrogram(), fl.CenterCropAudio(2), fl.AmplitudeToDB()]),
    ],
)
def test_audio(tmp_path, length, ops):
    assert_same_after_any_prefix(clips(tmp_path / "clips", "FLAC"), ops, length, tmp_path)


def test_every_type_and_kind_of_field(tmp_path):
    types = ["bool", "uint16", "uint64", "int8", "int64", "float16", "float32", "float64"]
    dataset = [
        {name: np.array([[i, 1, -1000 * i]]).astype(name) for name in types}
        | {"text": "é" * i, "bytes": b"\xff" * i, "words": ["a", ""][:i], "odd": [np.nan, -0.0]}
        | {"a": np.float32(i), "a/shape": i, "mask": np.full((2, 3), i, np.uint8)}
        for i in range(5)
    ]
    assert_same_after_any_prefix(dataset, [fl.Rename({"a": "b"})], 1, tmp_path)


def test_arrays_stay_stacked_unless_a_concat_mixes_sizes(tmp_path):
    parts = [fl.Arrays(image=np.stack([picture(s, s, i) for i in range(3)])) for s in (8, 8, 9)]
    ops = [fl.Grayscale(), fl.RandomHorizontalFlip()]
    prepared = [fl.prepare(part, ops, tmp_path / str(i)) for i, part in enumerate(parts)]
    for count in (2, 3):
        ours, theirs = (
            fl.Subset(fl.Concat(s[:count]), [5, 0, 1, -1 % (3 * count)]) for s in (prepared, parts)
        )
        assert_same_batches(batches(ours, ops), batches(theirs, ops))
    with pytest.raises(
        fl.ConfigError, match=r"prepared with \[Grayscale\(\)\] and another with \[\]"
    ):
        batches(fl.Concat([prepared[0], parts[1]]), ops)


def test_a_jpeg_stays_whole_until_a_resize_has_chosen_its_scale(tmp_path):
    for i, side in enumerate([128, 128, 160, 200]):  # Resize leaves the first two as they are.
        write(tmp_path / "photos" / f"{i}.jpg", encode(picture(side, side, i)))
    source = fl.ImageFolder(tmp_path / "photos", labeled=False)
    ops = [fl.DecodeImage(dct_scaling=True), fl.Resize(128), fl.RandomResizedCrop(8, (0.9, 1))]
    with pytest.warns(UserWarning, match="[24] of the 4 samples tried are stored undecoded"):
        assert_same_after_any_prefix(source, ops, 2, tmp_path)
    with pytest.raises(fl.ConfigError, match="put that step before the decoder"):
        fl.prepare([{**source[0], "n": 1}], [ops[0], pure(abs, "n")], tmp_path / "map")


def test_a_lossy_clip_stays_whole_if_a_later_step_crops_it(tmp_path):
    source = clips(tmp_path / "clips", "MP3", 70000)
    start = [fl.DecodeAudio(16000)]
    ops = [*start, fl.RandomApply([fl.RandomCropAudio(999)], p=0.9)]
    with pytest.warns(UserWarning, match="6 of the 6 samples tried are stored undecoded"):
        cropped = fl.prepare(source, ops, tmp_path / "cropped")
    assert_same_batches(batches(cropped, ops), batches(source, ops))

    louder = [*start, fl.RandomGain(3)]
    assert_same_batches(
        batches(fl.prepare(source, louder, tmp_path / "a"), louder), batches(source, louder)
    )
    assert stored_bytes(tmp_path / "a") > 3 * stored_bytes(tmp_path / "cropped")
    with pytest.raises(fl.ConfigError, match="MP3 or Ogg clips decoded whole"):
        fl.prepare(source, ops, tmp_path / "a")


def test_conversions_at_the_end_are_done_but_not_stored(folder, tmp_path):
    source, ops = fl.ImageFolder(folder), [fl.DecodeImage(), fl.Resize((32, 32)), *FLOATS]
    prepared = fl.prepare(source, ops, tmp_path)
    assert prepared.remaining_ops == []
    assert stored_bytes(tmp_path) < 23 * 32 * 32 * 3 * 1.2
    assert_array_equal(
        prepared[1]["image"], batches(source, ops, shuffle=False)[0]["image"][1], strict=True
    )


def test_on_is_seen_through(folder, tmp_path):
    source = fl.ImageFolder(folder)
    inner = fl.On("cpu", [{"op": "Resize", "size": 32}, {"op": "RandomResizedCrop", "size": 16}])
    ops = [fl.On("cpu", [fl.DecodeImage(), inner]), *FLOATS]
    prepared = fl.prepare(source, ops, tmp_path)
    assert repr(prepared.remaining_ops[0]) == (
        "On(place='cpu', ops=[On(place='cpu', ops=[RandomResizedCrop(size=16)])])"
    )
    for given in (ops, prepared.remaining_ops, TRAINING):
        assert_same_batches(batches(prepared, given), batches(source, TRAINING))


def scale(image, by):
    return image // by


def test_no_step_is_applied_twice(tmp_path):
    source = fl.Arrays(image=np.stack([picture(8, 8, i) for i in range(4)]))
    halve, third = (pure(functools.partial(scale, by=by), "image", version=by) for by in (2, 3))
    prepared = fl.prepare(source, [fl.Pad(1), halve], tmp_path)
    for ops in ([fl.Pad(1)], [fl.Pad(2), halve], [fl.Pad(1), third], [fl.Grayscale(), halve]):
        with pytest.raises(fl.ConfigError, match=r"prepared with \[Pad\(padding=1\), Map.* repeat"):
            fl.Loader(prepared, ops, batch_size=1)
    more = [fl.Pad(1), halve, fl.Pad(1), halve]
    assert_same_batches(batches(prepared, more), batches(source, more))
    with pytest.raises(fl.ConfigError, match="prepared already"):
        fl.prepare(fl.Subset(prepared, [0]), [], tmp_path / "again")
    assert not hasattr(fl.Prepared(tmp_path), "remaining_ops")


def pictures(side=8):
    return fl.Arrays(image=np.stack([picture(side, side, i) for i in range(4)]), label=np.arange(4))


FLIP = fl.RandomHorizontalFlip()


@pytest.mark.parametrize(
    ("done", "ops"),
    [
        ([fl.Pad(2)], [FLIP, fl.Pad(2)]),
        ([fl.Pad(2)], [FLIP, fl.On("cpu", [fl.Pad(2)])]),
        (FLOATS, [FLIP, FLOATS[1]]),
        ([fl.Resize(8)], [fl.CenterCrop(6), fl.Resize(9)]),
        ([pure(brighten, "image")], [FLIP, pure(brighten, "image")]),
    ],
)
def test_a_repeat_after_another_step_must_be_meant(tmp_path, done, ops):
    with pytest.raises(fl.ConfigError, match="would repeat"):
        fl.Loader(fl.prepare(pictures(), done, tmp_path), ops, batch_size=1)
    whole = [*done, FLIP, *ops]
    expected = batches(pictures(), whole)
    assert_same_batches(batches(fl.Prepared(tmp_path), whole), expected)
    told = fl.prepare(pictures(), whole, tmp_path)
    for source in (told, pickle.loads(pickle.dumps(told))):
        assert_same_batches(batches(source, [FLIP, *ops]), expected)


def test_another_map_is_no_repeat(tmp_path):
    done = [pure(brighten, "image")]
    rest = [fl.Map(abs, "image"), fl.Map(add_noise, "image", True), pure(abs, "label")]
    prepared = fl.prepare(pictures(), done, tmp_path)
    assert_same_batches(batches(prepared, rest), batches(pictures(), done + rest))


def test_a_map_in_views_is_stored_as_a_spec(tmp_path):
    def ops(padding):
        return [fl.Views({"a": [pure(brighten, "image"), fl.Pad(padding)]})]

    fl.prepare(pictures(), ops(1), tmp_path)
    (stored,) = json.loads((tmp_path / "manifest.json").read_text())["ops"]
    function, pad = stored["views"]["a"]
    assert function == {"op": "Map", "fn": "brighten", "field": "image", "version": "1"}
    assert (pad["op"], pad["padding"]) == ("Pad", 1)
    assert_same_batches(batches(fl.Prepared(tmp_path), ops(1)), batches(pictures(), ops(1)))
    with pytest.raises(fl.ConfigError, match=r"Pad\(padding=1\).*Pad\(padding=2\)"):
        fl.Loader(fl.Prepared(tmp_path), ops(2), batch_size=1)


@pytest.mark.parametrize("sides", [(8, 8), (8, 9)])
def test_a_concat_after_a_map_is_stacked_only_if_its_sizes_agree(tmp_path, sides):
    parts, ops = [pictures(side) for side in sides], [pure(lambda sample: sample)]
    prepared = [fl.prepare(part, ops, tmp_path / str(i)) for i, part in enumerate(parts)]
    assert_same_batches(batches(fl.Concat(prepared), ops), batches(fl.Concat(parts), ops))


def test_a_function_runs_no_more_once_it_is_prepared(tmp_path):
    calls = []
    ops = [pure(lambda n: calls.append(n) or n + 1, "n")]
    prepared = fl.prepare([{"n": n} for n in range(40)], ops, tmp_path)
    calls.clear()
    assert batches(prepared, ops, shuffle=False)[0]["n"].tolist() == [1, 2, 3, 4]
    assert calls == []


def test_the_rehearsal_sees_through_it(folder, tmp_path):
    ops = [fl.DecodeImage(), pure(abs, "label"), fl.Resize(20)]
    prepared = fl.prepare(fl.ImageFolder(folder), ops, tmp_path / "set")
    with pytest.raises(fl.ConfigError, match="put ToTensor"):
        fl.Loader(prepared, [fl.Normalize(MEAN, STD)], batch_size=1)
    with pytest.raises(fl.ConfigError, match="picture"):
        fl.Loader(prepared, batch_size=1, fields=("picture",))
    plan = fl.Loader(prepared, [fl.RandomCrop(8)], batch_size=1).explain()
    assert "prepared: DecodeImage, Map, Resize" in plan
    assert "image: stacked, 8x8x3 uint8" in plan
    with pytest.raises(fl.ConfigError, match="put ToTensor"):
        fl.prepare(fl.ImageFolder(folder), [*TRAINING[:3], FLOATS[1]], tmp_path / "other")
    with pytest.raises(fl.ConfigError, match="there is no folder"):
        fl.Prepared(tmp_path / "other")


def test_columns_classes_and_states_are_the_sources(tmp_path):
    root = make_folder(tmp_path / "photos", 23)
    (root / "class2").rename(root / os.fsdecode(b"caf\xe9"))
    source = fl.ImageFolder(root)
    prepared = fl.prepare(source, TRAINING, tmp_path / "set")
    assert prepared.classes == source.classes
    for column in ("label", "size", "path"):
        assert_array_equal(prepared.column(column), source.column(column), strict=True)
    with fl.Loader(source, TRAINING, batch_size=4, shuffle=True) as loader:
        next(iter(loader))
        resumed = loader.replace(source=prepared)
        resumed.load_state_dict(loader.state_dict())
        assert_same_batches([resumed.peek()], [loader.peek()])
    audio, decode = clips(tmp_path / "clips", "WAV"), [fl.DecodeAudio(8000), fl.PadBatch()]
    for original, ops, sampler in [
        (source, TRAINING, fl.Weighted(balance="label")),
        (audio, decode, fl.Buckets("duration", boundaries=[0.5])),
    ]:
        ours = fl.prepare(original, ops, tmp_path / type(sampler).__name__)
        assert_same_batches(
            batches(ours, ops, sampler=sampler), batches(original, ops, sampler=sampler)
        )


def test_a_tables_own_column_is_kept_on_request(folder, tmp_path):
    table = write(
        tmp_path / "a.csv", b"path,label,weight\nclass0/000.jpg,a,0.25\nclass1/001.jpg,b,4"
    )
    source = fl.FileList(table, folder)
    with pytest.raises(fl.ConfigError, match=r"prepare\(columns=\)"):
        fl.prepare(source, [], tmp_path / "a").column("weight")
    with pytest.raises(fl.ConfigError, match='no column "wait"'):
        fl.prepare(source, [], tmp_path / "b", columns=["wait"])
    assert fl.prepare(source, [], tmp_path / "b", columns=["weight"]).column("weight").tolist() == [
        0.25,
        4,
    ]


def test_a_bad_sample_is_an_error_or_stays_bad(tmp_path):
    root = make_folder(tmp_path / "photos", 23)
    bad = root / "class1/004.jpg"
    bad.write_bytes(bad.read_bytes()[:-400])
    source = fl.ImageFolder(root)
    with pytest.raises(fl.DataError, match=f'{bad}.*on_error="keep"'):
        fl.prepare(source, TRAINING, tmp_path / "set")
    with pytest.warns(UserWarning, match="bad, as in its source: 1 of 23"):
        prepared = fl.prepare(source, TRAINING, tmp_path / "set", on_error="keep")
    ours, theirs = (
        fl.Loader(s, TRAINING, batch_size=4, seed=0, on_error="replace") for s in (prepared, source)
    )
    with pytest.warns(UserWarning, match="replaced"):
        assert_same_batches(list(ours), list(theirs))
    assert [(e.index, str(e)) for e in ours.errors] == [(9, str(theirs.errors[0]))]
    assert_array_equal(prepared.column("label"), source.column("label"))


def test_a_bad_sample_is_tried_again(tmp_path):
    class Rows:
        failing = True

        def __len__(self):
            return 40

        def __getitem__(self, index):
            if index == 21 and self.failing:
                raise OSError("the network is down")
            return {"n": index}

    with pytest.warns(UserWarning, match="1 of 40"):
        fl.prepare(declared(Rows()), [], tmp_path, on_error="keep")
    with pytest.raises(fl.DataError, match="network is down"):
        fl.prepare(declared(Rows()), [], tmp_path)
    with pytest.warns(UserWarning, match="1 of 40"):
        assert fl.Prepared(tmp_path)[20]["n"] == 20
    Rows.failing = False
    assert fl.prepare(declared(Rows()), [], tmp_path, on_error="keep")[21]["n"] == 21


def test_growth_is_warned_of_before_anything_is_stored(data, tmp_path):
    source = fl.Subset(fl.ImageFolder(data / "photos"), range(4))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match=r"will grow \d+\.\d times.*storage"):
            fl.prepare(source, [fl.DecodeImage(), fl.Pad(1)], tmp_path)
        assert stored_bytes(tmp_path) == 0
        fl.prepare(source, [fl.DecodeImage(), fl.Resize(128), *FLOATS], tmp_path)


def test_it_moves_pickles_and_has_a_spec(folder, tmp_path):
    root = shutil.copytree(folder, tmp_path / "photos")
    expected = batches(fl.ImageFolder(root), TRAINING)
    fl.prepare(fl.ImageFolder(root), TRAINING, tmp_path / "set")
    shutil.rmtree(root)
    prepared = fl.Prepared((tmp_path / "set").rename(tmp_path / "moved"))
    loader = fl.Loader(prepared, TRAINING, batch_size=4, shuffle=True, seed=3)
    assert loader.spec()["source"] == {"type": "Prepared", "path": str(tmp_path / "moved")}
    for copy in (pickle.loads(pickle.dumps(loader)), fl.Loader.from_spec(loader.spec())):
        assert_same_batches([*copy, *copy], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": []}, "has no samples"),
        ({"ops": fl.DecodeImage()}, "ops must be a list"),
        ({"path": None}, "path must be"),
        ({"path": __file__}, "is a file"),
        ({"on_error": "skip"}, "on_error must be"),
        ({"overwrite": "no"}, "overwrite must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_arguments(tmp_path, arguments, message):
    with pytest.raises(fl.ConfigError, match=f"prepare: .*{message}"):
        fl.prepare(**{"source": [{"n": 1}], "ops": [], "path": tmp_path} | arguments)


def test_the_command(folder, tmp_path):
    spec = fl.Loader(fl.ImageFolder(folder), TRAINING, batch_size=4, shuffle=True, seed=3).spec()
    file = write(tmp_path / "spec.json", json.dumps(spec).encode())
    facts = json.loads(cli("prepare", file, tmp_path / "set", "--json").stdout)
    assert (facts["samples"], facts["remaining_ops"]) == (23, spec["ops"][2:])
    loader = fl.Loader.from_spec(spec | {"source": facts["source"]})
    assert_same_batches([*loader, *loader], batches(fl.ImageFolder(folder), TRAINING))
    assert "give a spec" in cli("preview", tmp_path / "set", code=2).stderr
    spec["ops"][1]["size"] = 20
    assert "pass --overwrite" in cli("prepare", json.dumps(spec), tmp_path / "set", code=2).stderr
    done = cli("prepare", json.dumps(spec), tmp_path / "set", "--overwrite")
    assert "Left for each epoch: RandomResizedCrop, ToTensor, Normalize" in done.stdout
