import gc
import json
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from helpers import picture, run_python
from numpy.testing import assert_array_equal

import feedline as fl

IMAGES = np.stack([picture(6, 8, seed) for seed in range(5)])


def whole(source, ops=()):
    (batch,) = fl.Loader(source, ops, batch_size=len(source))
    return batch


def test_images_are_stacked_without_a_crop_and_through_a_map():
    source = fl.Arrays(image=IMAGES, mask=IMAGES[..., 0], label=range(5))
    batch = whole(source, [fl.Map(dict), fl.RandomHorizontalFlip(p=1)])
    assert_array_equal(batch["image"], IMAGES[:, :, ::-1], strict=True)
    assert_array_equal(batch["mask"], IMAGES[:, :, ::-1, 0], strict=True)
    assert_array_equal(source.column("label"), range(5))
    assert_array_equal(source.column("size"), [[6, 8]] * 5)


@pytest.mark.parametrize(
    "array",
    [
        IMAGES[::-2, 1:4],
        IMAGES.transpose(0, 3, 1, 2),
        np.asfortranarray(IMAGES, np.float16),
        np.broadcast_to(np.float32([1, 2]), (3, 4, 2)),
        IMAGES > 100,
        IMAGES.astype(">i4"),
        IMAGES.astype(ml_dtypes.bfloat16)[:, ::2],
        np.array([(1, 2), (3, 4)], "u1,i4")["f1"],
        np.zeros((2, 0)),
    ],
    ids=range(9),
)
def test_any_layout_and_type(array):
    expected = array.astype(array.dtype.newbyteorder("="))
    assert_array_equal(whole(fl.Arrays(x=array))["x"], expected, strict=True)


def test_strings():
    source = fl.Arrays(name=np.array(["é", ""]), file=[b"a\0", b"b"])
    assert source[0] == pickle.loads(pickle.dumps(source))[0] == {"name": "é", "file": b"a\0"}
    assert list(source.column("name")) == ["é", ""]


def test_arrays_are_shared_but_never_written_to():
    def wipe(values):
        values[:] = 0
        return values

    array = np.ones((3, 2))
    source = fl.Arrays(x=array)
    whole(source, [fl.Map(wipe, "x")])
    array[1] = 5
    assert_array_equal(whole(source)["x"], [[1, 1], [5, 5], [1, 1]])


def test_an_array_lives_as_long_as_its_readers_and_no_longer():
    array = np.ones((4, 2))
    alive = weakref.ref(array)
    native = fl.Arrays(x=array)._native
    del array
    assert alive() is not None
    del native
    gc.collect()
    assert alive() is None
    program = """
        import numpy as np, feedline as fl
        for _ in range(30):  # Each is dropped while its threads read. The last outlives Python.
            loader = fl.Loader(fl.Arrays(x=np.ones((64, 1 << 16))), batch_size=4, prefetch=8)
            next(iter(loader))
    """
    run_python(program)


def test_a_memory_map_travels_as_its_files_name(tmp_path):
    np.save(tmp_path / "x.npy", np.tile(IMAGES, (40, 1, 1, 1)))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    loader = fl.Loader(fl.Arrays(image=mapped[7:]), batch_size=3, shuffle=True)
    pickled = pickle.dumps(loader)
    assert len(pickled) < 2000
    from_spec = fl.Loader.from_spec(json.dumps(loader.spec()))
    for copy in (from_spec, pickle.loads(pickled), pickle.loads(pickle.dumps(from_spec))):
        copy.load_state_dict(loader.state_dict())
        batch = copy.peek()
        assert_array_equal(batch["image"], mapped[7 + batch["index"]], strict=True)

    spec = loader.spec()
    spec["source"]["fields"]["image"]["shape"][0] += 1
    with pytest.raises(fl.ConfigError, match="too few"):
        fl.Loader.from_spec(spec)
    for array in (IMAGES, mapped[::2], mapped.copy(), np.load(tmp_path / "x.npy", mmap_mode="c")):
        with pytest.raises(fl.ConfigError, match="no JSON form"):
            fl.Loader(fl.Arrays(image=array), batch_size=1).spec()


@pytest.mark.parametrize("other", [np.arange(10.0), np.arange(10)[::-1], np.arange(3)])
def test_a_replaced_file_is_not_taken_for_the_mapped_one(tmp_path, other):
    np.save(tmp_path / "x.npy", np.arange(10))
    source = fl.Arrays(x=np.load(tmp_path / "x.npy", mmap_mode="r"))
    earlier = pickle.dumps(source)
    np.save(tmp_path / "new.npy", other)
    (tmp_path / "new.npy").replace(tmp_path / "x.npy")
    for pickled in (earlier, pickle.dumps(source)):
        with pytest.raises(fl.ConfigError, match="has changed"):
            pickle.loads(pickled)
    with pytest.raises(fl.ConfigError, match=r"has changed|too few"):
        fl.Loader.from_spec(fl.Loader(source, batch_size=1).spec())


def test_a_state_is_refused_by_other_labels_but_not_by_another_order_of_fields():
    x, y = np.ones((1000, 3)), np.arange(1000)
    state = fl.Loader(fl.Arrays(x=x, y=y), batch_size=1).state_dict()
    fl.Loader(fl.Arrays(y=y, x=np.asfortranarray(x)), batch_size=1).load_state_dict(state)
    y[123] = 0
    with pytest.raises(fl.ConfigError, match="source"):
        fl.Loader(fl.Arrays(x=x, y=y), batch_size=1).load_state_dict(state)


def test_concat_stacks_only_what_all_its_sources_shape_alike():
    first = fl.Arrays(image=IMAGES, x=np.ones((5, 2)))
    for second, listed in [
        (fl.Arrays(x=np.ones((5, 2)), image=IMAGES), set()),
        (fl.Arrays(image=IMAGES[:, 1:], x=np.ones((5, 3))), {"image", "x"}),
        (list(first), {"image"}),
    ]:
        for batch in fl.Loader(fl.Concat([first, second]), batch_size=3):
            assert {name for name, value in batch.items() if isinstance(value, list)} == listed
    for other in ([0.5], [[1, 2]], ["a"]):
        with pytest.raises(fl.ConfigError, match=r'Concat: "x" is int64 of the shape \(\) in one'):
            fl.Concat([fl.Arrays(x=[1]), fl.Arrays(x=other)])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "at least one"),
        ({"x": [1, 2], "y": [1]}, "x has 2 samples but y has 1"),
        ({"x": 5}, "first axis"),
        ({"x": [[1], [1, 2]]}, "different shapes"),
        ({"x": [1j]}, "array of numbers"),
        ({"x": [None]}, "array of numbers"),
    ],
)
def test_bad_arrays_fail_at_construction(fields, message):
    with pytest.raises(fl.ConfigError, match=f"Arrays: .*{message}"):
        fl.Arrays(**fields)
