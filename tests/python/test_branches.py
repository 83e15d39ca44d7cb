"""The operators that hold other operators."""

import gc
import json
import pickle

import numpy as np
import pytest
from helpers import draws, encode, picture
from numpy.testing import assert_array_equal
from scipy import stats

import feedline as fl


def tag(number):
    return fl.Map(lambda label: 10 * label + number, "label")


def test_random_apply_does_all_or_nothing():
    labels = draws([fl.RandomApply([tag(1), tag(2)], 0.2)], {"label": 0}, 2000)["label"]
    assert set(labels) == {0, 12}
    assert stats.binomtest(int((labels == 12).sum()), 2000, 0.2).pvalue > 0.001


def test_random_choice_follows_its_weights():
    op = fl.RandomChoice([tag(1), [tag(2), tag(3)], [], tag(4)], p=[1, 2, 5, 0])
    gc.collect()  # The operator alone holds the functions now.
    values, counts = np.unique(draws([op], {"label": 0}, 2000)["label"], return_counts=True)
    assert list(values) == [0, 1, 23]
    assert stats.chisquare(counts, [1250, 250, 500]).pvalue > 0.001


def test_steps_draw_independently_however_they_are_nested():
    def coin(bit):
        return fl.Map(lambda label, rng: label + bit * int(rng.integers(2)), "label", rng=True)

    ops = [coin(1), fl.RandomApply([coin(2)], 1), fl.RandomApply([fl.RandomApply([coin(4)], 1)], 1)]
    counts = np.bincount(draws(ops, {"label": 0}, 800)["label"], minlength=8)
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(
    ("ops", "stacked"),
    [
        ([fl.RandomApply([fl.CenterCrop(4)])], False),
        ([fl.RandomChoice([fl.CenterCrop(4), fl.Resize((4, 4))])], True),
        ([fl.RandomChoice([fl.CenterCrop(4), fl.Resize(4)])], False),
        ([fl.RandomChoice([fl.CenterCrop(4), fl.CenterCrop(5)])], False),
        ([fl.CenterCrop(4), fl.RandomApply([fl.Pad(1)])], False),
        ([fl.RandomApply([fl.Stack()])], False),
        ([fl.RandomApply([fl.Map(np.negative, "image"), fl.CenterCrop(4)])], False),
        ([fl.CenterCrop(4), fl.RandomApply([fl.Map(np.negative, "image")])], True),
        ([fl.CenterCrop(4), fl.RandomApply([fl.RandomCrop(4, 1)])], True),
        ([fl.CenterCrop(4), fl.RandomApply([fl.RandomRotation(9, expand=True)])], False),
    ],
)
def test_no_draw_decides_whether_a_field_is_stacked(ops, stacked):
    batches = fl.Loader([picture(6, 6)] * 20, ops, batch_size=1)
    assert {isinstance(batch["image"], np.ndarray) for batch in batches} == {stacked}


def test_no_draw_decides_whether_a_sample_is_bad():
    with pytest.raises(fl.DataError, match="does not fit"):
        draws([fl.RandomApply([fl.RandomCrop(9)], 0.001)], picture(6, 6), 1)


def test_views_leave_no_depth_map_behind():
    sample = {"image": picture(20, 20)[..., 0], "depth": picture(20, 20)[..., 0]}
    with pytest.raises(fl.DataError, match="would not move"):
        draws([fl.Views({"a": [fl.RandomCrop(8)]})], sample, 1)
    both = ["image", "depth"]
    batch = draws([fl.Views({"a": [fl.RandomCrop(8, field=both)]}, field=both)], sample, 3)
    assert_array_equal(batch["a"], batch["a_depth"])


def test_a_view_is_what_its_operators_make_alone(folder):
    views = {
        "large": [fl.Resize(30), fl.CenterCrop(24), fl.GaussianBlur(5, 1.0)],
        "small": [fl.Resize((9, 9)), fl.Grayscale()],
    }

    def first_batch(*ops):
        ops = [fl.DecodeImage(), fl.Pad(2), *ops, fl.ToTensor()]
        return next(iter(fl.Loader(fl.ImageFolder(folder), ops, batch_size=5)))

    batch = first_batch(fl.Views(views))
    assert list(batch) == ["large", "small", "label", "index"]
    for name, ops in views.items():
        assert_array_equal(batch[name], first_batch(*ops)["image"])


def test_views_draw_independently_and_by_name():
    crop = [fl.RandomCrop(8)]
    image = picture(40, 40)
    both = draws([fl.Views({"a": crop, "b": crop})], {"image": image, "mask": image[..., 0]}, 9)
    assert list(both) == ["a", "a_mask", "b", "b_mask", "index"]
    assert not np.array_equal(both["a"], both["b"])
    assert_array_equal(both["b_mask"], both["b"][..., 0])
    assert_array_equal(draws([fl.Views({"b": crop})], image, 9)["b"], both["b"])


def test_views_decode_once():
    views = fl.Views({name: [fl.RandomCrop(8)] for name in "abcd"})
    file = encode(picture(200, 200))
    loader = fl.Loader([file] * 50, [fl.DecodeImage(), views], batch_size=50, prefetch=1)
    loader.peek()
    assert loader.stats()["index_hits"] + loader.stats()["index_misses"] == 50


def test_a_map_in_one_view_leaves_the_others_alone():
    def blacken(image):
        image[:] = 0
        return image

    image = picture(5, 5)
    batch = draws([fl.Views({"black": [fl.Map(blacken, "image")], "plain": []})], image, 1)
    assert not batch["black"][0].any()
    assert_array_equal(batch["plain"][0], image)


def test_nested_operators_survive_json_and_pickling(folder):
    choice = fl.RandomChoice(
        [fl.RandomInvert(), [fl.RandomApply([fl.ColorJitter(0.5)]), fl.Erode(2)]]
    )
    views = fl.Views({"op": [fl.RandomResizedCrop(8), choice], "other": [fl.CenterCrop(4)]})
    loader = fl.Loader(fl.ImageFolder(folder), [fl.DecodeImage(), views], batch_size=23)
    reopened = fl.Loader.from_spec(json.dumps(loader.spec()))
    assert reopened.spec() == loader.spec()
    for copy in (
        reopened,
        pickle.loads(pickle.dumps(loader)),
        pickle.loads(pickle.dumps(reopened)),
    ):
        assert_array_equal(copy.peek()["op"], loader.peek()["op"])
    assert "RandomApply(transforms=[ColorJitter(brightness=0.5)], p=0.5)" in loader.explain()
    with pytest.raises(fl.ConfigError, match="Map holds a function"):
        loader.replace(ops=[fl.RandomApply([tag(1)])]).spec()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [fl.RandomApply([])], "at least one operator"),
        (lambda: [fl.RandomApply([abs])], "wrap a function in Map"),
        (lambda: [fl.RandomApply([0])], "not a feedline operator"),
        (lambda: [fl.RandomApply([[[fl.Erode(3)]]])], "no deeper"),
        (lambda: [fl.RandomChoice([fl.Erode(3)], [1, 1])], "p must be 1 weights"),
        (lambda: [fl.RandomChoice([fl.Erode(3), fl.CutMix()])], "some on batches"),
        (lambda: [fl.RandomChoice([[], fl.Normalize(0, 1)], [1e9, 1])], "put ToTensor"),
        (lambda: [fl.RandomApply([fl.ToTensor()])], "CHW float32 or else HWC uint8"),
        (lambda: [fl.RandomApply([fl.Grayscale()])], "in 1 channels or else 3"),
        (lambda: [fl.RandomApply([fl.Drop("label")])], "the fields would be"),
        (lambda: [fl.RandomApply([fl.PadBatch()])], "cannot be left to chance"),
        (lambda: [fl.Views([fl.Erode(3)])], "give a dict"),
        (lambda: [fl.Views({"label": []})], 'two fields would be called "label"'),
        (lambda: [fl.Views({"a": [fl.PadBatch()]})], "put it after Views"),
    ],
)
def test_mistakes_show_at_construction(folder, make, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader(fl.ImageFolder(folder), [fl.DecodeImage(), *make()], batch_size=1)
