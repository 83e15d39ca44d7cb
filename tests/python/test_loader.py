"""Batches, settings, specs, Map and bad samples."""

import gc
import json
import pickle
import threading

import numpy as np
import pytest
from helpers import AUGMENT, MEAN, STD, indices, make_folder, numbers, run_python, samples, write
from numpy.testing import assert_array_equal

import feedline as fl


@pytest.fixture
def base(folder):
    return fl.Loader(fl.ImageFolder(folder), AUGMENT, batch_size=4, shuffle=True, seed=0)


@pytest.fixture
def spoiled(tmp_path):
    """Samples 1 and 2 are bad."""
    make_folder(tmp_path, 12)
    write(tmp_path / "class0/003.jpg", b"")
    write(tmp_path / "class0/006.jpg", (tmp_path / "class0/006.jpg").read_bytes()[:900])
    return fl.ImageFolder(tmp_path)


def test_a_batch_has_the_fields_and_the_index(base):
    batch = base.replace(ops=[*AUGMENT, fl.ToTensor(), fl.Normalize(MEAN, STD)]).peek()
    described = {name: (value.shape, value.dtype.name) for name, value in batch.items()}
    assert described == {
        "image": ((4, 3, 16, 16), "float32"),
        "label": ((4,), "int64"),
        "index": ((4,), "int64"),
    }
    assert_array_equal(batch["label"], base.dataset.column("label")[batch["index"]])


@pytest.mark.parametrize(
    ("ops", "stacked"),
    [
        ([], False),
        ([fl.DecodeImage()], False),
        ([fl.DecodeImage(), fl.Resize(8), fl.ToTensor()], False),
        ([fl.DecodeImage("UNCHANGED"), fl.CenterCrop(8)], False),
        ([fl.DecodeImage(), fl.Map(lambda image: image[:8, :8], "image")], False),
        ([fl.DecodeImage(), fl.CenterCrop(8), fl.Resize(4), fl.Pad(1)], True),
        ([fl.DecodeImage(), fl.Resize((8, 8)), fl.Map(lambda image: image[:4], "image")], True),
    ],
)
def test_the_pipeline_decides_between_stack_and_list(base, ops, stacked):
    assert isinstance(base.replace(ops=ops, batch_size=1).peek()["image"], list) != stacked


def test_a_batch_belongs_to_its_holder(base):
    copies = samples(base.replace())
    assert samples(list(base)) == copies
    base.set_epoch(0)
    views = [batch["image"][0, 3:] for batch in base]
    list(base)
    base.close()
    del base
    gc.collect()
    assert [view.tobytes() for view in views] == [image[3 * 48 :] for _, image in copies[::4]]


def test_fields_and_collate_shape_the_batch(base):
    batch = base.peek()
    label, image = base.replace(fields=("label", "image")).peek()
    assert_array_equal(image, batch["image"])
    assert_array_equal(label, batch["label"])
    assert base.replace(collate=sorted).peek() == ["image", "index", "label"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 0}, "batch_size must be .* got 0"),
        ({"batch_size": 2.5}, "batch_size .* got 2.5"),
        ({"shuffle": "yes"}, "shuffle must be True or False"),
        ({"seed": -1}, "seed must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"max_error_rate": 10}, "max_error_rate must be"),
        ({"seed": 2**70}, "seed must be"),
        ({"last": "keep"}, '"partial", "drop", "pad"'),
        ({"last": "pad", "drop_last": True}, "drop_last"),
        ({"rank": 2, "world_size": 2}, "rank must be .* to 1, got 2"),
        ({"threads": 0}, "threads"),
        ({"prefetch": -1}, "prefetch"),
        ({"on_error": "skip"}, "on_error"),
        ({"framework": "tf"}, "framework"),
        ({"device": "tpu"}, "device"),
        ({"fields": "image"}, "tuple of names"),
        ({"fields": ("image", "target")}, '"target".*image, label, index'),
        ({"collate": 3}, "collate"),
        ({"sampler": [1]}, "shuffle=False"),
        ({"sampler": [23], "shuffle": False}, "from 0 to 22, got 23"),
        ({"sampler": iter([1]), "shuffle": False}, "cannot be repeated"),
        ({"source": "folder"}, "ImageFolder"),
        ({"source": 5}, "__len__"),
        ({"num_workers": 4}, "num_workers; leave it out"),
        ({"shufle": True}, "did you mean shuffle"),
    ],
)
def test_a_bad_setting_fails_at_construction(base, settings, message):
    with pytest.raises(fl.ConfigError, match=message):
        base.replace(**settings)


def test_a_closed_loader_says_so_and_keeps_its_state(base):
    with base:
        next(base.repeat())
    assert (base.state_dict()["position"], base.stats()["samples"]) == (4, 4)
    with pytest.raises(fl.Error, match="closed"):
        next(iter(base))


def test_explain_and_stats(base):
    assert "16x16x3 uint8" in base.explain()
    list(base)
    stats = base.stats()
    assert (stats["batches"], stats["samples"], stats["errors"]) == (6, 23, 0)
    assert stats["pixel_seconds"] > 0


def test_a_spec_gives_the_same_loader(base, tmp_path):
    source = fl.Concat([base.dataset, fl.Subset(base.dataset, [2, 1])])
    loader = base.replace(source=source, shuffle=False, sampler=[24, 3, 3], last="pad", seed=9)
    text = json.dumps(loader.spec())
    expected = samples(loader)
    files = [write(tmp_path / name, text.encode(name)) for name in ("utf-8-sig", "utf-16")]
    for spec in (loader.spec(), text, *files):
        copy = fl.Loader.from_spec(spec)
        assert (copy.spec(), samples(copy)) == (loader.spec(), expected)
    assert samples(pickle.loads(pickle.dumps(fl.Loader.from_spec(text)))) == expected
    assert fl.Loader.from_spec(text, batch_size=2).batch_size == 2


def test_a_spec_in_format_one_opens(base, folder):
    spec = {
        "version": 1,
        "source": {"type": "ImageFolder", "root": str(folder)},
        "ops": [
            {"op": "DecodeImage"},
            {"op": "RandomResizedCrop", "size": 16, "scale": [0.08, 1]},
            {"op": "RandomHorizontalFlip", "p": 0.5, "field": None},
        ],
        "settings": {"batch_size": 4, "shuffle": True, "rank": None, "framework": "numpy"},
    }
    assert samples(fl.Loader.from_spec(spec)) == samples(base)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"opz": []}, 'did you mean "ops"'),
        ({"ops": [{"op": "Rezise"}]}, 'did you mean "Resize"'),
        ({"ops": ["Resize"]}, "each of ops"),
        ({"source": {"type": "Folder"}}, "unknown type"),
        ({"source": "photos"}, "source must be"),
        ({"settings": {}}, "batch_size is missing"),
        ({"settings": {"batchsize": 1}}, 'did you mean "batch_size"'),
        ({"settings": []}, "settings must be"),
    ],
)
def test_a_bad_spec_is_refused(base, change, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader.from_spec(base.spec() | change)


def test_a_spec_refuses_python_functions(base):
    for change in (
        {"ops": [fl.Map(dict)]},
        {"collate": dict},
        {"sampler": range, "shuffle": False},
        {"source": numbers(3)},
    ):
        with pytest.raises(fl.ConfigError, match="no JSON form"):
            base.replace(**change).spec()


def test_map_may_add_drop_and_change_fields(base):
    def describe(sample):
        sample["image"] //= 2
        return {"image": sample["image"], "name": f"class {sample['label']}"}

    expected = base.peek()
    batch = base.replace(ops=[*AUGMENT, fl.Map(describe), fl.ToTensor("uint8")]).peek()
    assert list(batch) == ["image", "name", "index"]
    assert_array_equal(batch["image"], expected["image"].transpose(0, 3, 1, 2) // 2)
    assert batch["name"] == [f"class {label}" for label in expected["label"]]


def test_map_may_decode(base):
    ops = [fl.Map(lambda file: np.frombuffer(file[:48], np.uint8).reshape(4, 4, 3), "image")]
    assert base.replace(ops=[*ops, fl.Resize((2, 2))]).peek()["image"].shape == (4, 2, 2, 3)


def test_an_exception_in_map_names_the_sample_and_keeps_its_traceback():
    loader = fl.Loader(numbers(3), [fl.Map(lambda n: 1 / (n - 1), "number")], batch_size=3)
    with pytest.raises(fl.DataError, match=r"list\[1\].*ZeroDivisionError") as caught:
        list(loader)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(fl.DataError, match="must return the sample's dict, got NoneType"):
        list(loader.replace(ops=[fl.Map(lambda sample: None)]))


@pytest.mark.parametrize("endless", [False, True])
def test_a_bad_sample_fails_its_batch_and_the_loader_goes_on(spoiled, endless):
    loader = fl.Loader(spoiled, AUGMENT, batch_size=4)
    batches = loader.repeat() if endless else iter(loader)
    with pytest.raises(fl.DataError, match=r"003\.jpg: the file is empty"):
        next(batches)
    assert indices([next(batches), next(batches)]) == list(range(4, 12))
    assert [error.index for error in pickle.loads(pickle.dumps(loader.errors))] == [1, 2]


@pytest.mark.filterwarnings("ignore:replaced")
def test_a_bad_sample_may_be_replaced(spoiled):
    loader = fl.Loader(spoiled, AUGMENT, batch_size=4, seed=0, on_error="replace")
    other = loader.replace(threads=1, batch_size=5)
    with pytest.warns(UserWarning, match="replaced .*003.jpg") as warned:
        first = list(loader)
    assert len(warned) == 1
    assert indices(first) == [0, -1, -1, *range(3, 12)]
    assert samples(first) == samples(other)
    list(loader)
    assert [error.reason for error in loader.errors] == [
        "the file is empty",
        "the JPEG is truncated",
    ]
    assert loader.stats()["errors"] == 4


def test_a_sample_that_lacks_a_field_is_a_bad_sample():
    data = [{"number": 0}, {}, {"number": 2}]
    batches = iter(fl.Loader(data, [fl.Map(abs, "number")], batch_size=1))
    next(batches)
    with pytest.raises(fl.DataError, match=r'list\[1\].*no field "number"'):
        next(batches)
    assert indices(batches) == [2]


def test_a_lack_of_memory_loses_no_sample():
    def step(number):
        if not freed:
            raise MemoryError
        return number

    freed = False
    loader = fl.Loader(
        numbers(4), [fl.Map(step, "number")], batch_size=4, on_error="replace", prefetch=1
    )
    batches = iter(loader)
    with pytest.raises(MemoryError):
        next(batches)
    freed = True
    assert indices(batches) == [0, 1, 2, 3]


def test_a_worker_keeps_its_thread_locals():
    local, opened = threading.local(), []

    def step(sample):
        if not hasattr(local, "handle"):
            local.handle = opened.append(1)
        return sample

    list(fl.Loader(numbers(100), [fl.Map(step, pure=True)], batch_size=5, threads=2))
    assert len(opened) <= 2


def test_a_sampler_may_close_its_loader():
    def order(epoch):
        if epoch == 1:
            loader.close()
        return range(4)

    loader = fl.Loader(numbers(4), batch_size=1, sampler=order)
    with pytest.raises(fl.Error, match="closed"):
        list(zip(range(9), loader.repeat(), strict=False))


def test_substitutes_come_from_the_samplers_order(spoiled):
    loader = fl.Loader(
        spoiled, AUGMENT, batch_size=9, sampler=[1] * 6 + [11] * 3, on_error="replace"
    )
    assert list(loader.peek()["label"]) == [2] * 9


def test_padding_never_fails_for_a_bad_sample(spoiled):
    loader = fl.Loader(spoiled, AUGMENT, batch_size=8, last="pad")
    loader.load_state_dict(loader.state_dict() | {"position": 8})
    assert indices(loader) == [8, 9, 10, 11, -1, -1, -1, -1]


def test_substitution_is_bounded(spoiled):
    loader = fl.Loader(fl.Subset(spoiled, [1, 2]), AUGMENT, batch_size=2, on_error="replace")
    with pytest.raises(fl.DataError, match="64 samples tried before it were bad too"):
        list(loader)


def test_a_batch_whose_slots_do_not_fit_in_memory_raises():
    run_python("""
        import resource, numpy as np, pytest, feedline as fl
        rows = np.zeros((400_000, 4), np.float32)
        loader = fl.Loader(fl.Arrays(x=rows), [fl.PadBatch("x")], batch_size=len(rows), threads=2)
        len(loader), loader.stats()
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 60 * 2**20, -1))
        with pytest.raises(MemoryError):
            next(iter(loader))
    """)
