"""The operators on fields and on whole batches, against NumPy."""

import numpy as np
import pytest
from helpers import apply, draws, picture
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import feedline as fl

LABELED = [{"image": picture(12, 17, i), "label": i} for i in range(5)]
TENSORS = [fl.Stack(), fl.ToTensor()]


def batch_of(samples, ops, **settings):
    (batch,) = fl.Loader(samples, ops, batch_size=len(samples), **settings)
    return batch


def test_mixup_blends_images_and_smoothed_labels_alike():
    plain = batch_of(LABELED, TENSORS)["image"]
    batch = batch_of(LABELED, [*TENSORS, fl.MixUp(num_classes=8, label_smoothing=0.2)])
    smoothed = np.eye(5, 8) * 0.8 + 0.2 / 8
    share = (batch["label"][0, 0] - 0.025) / 0.8
    assert 0.01 < share < 0.99
    assert batch["label"].dtype == np.float32
    for mixed, given in ((batch["label"], smoothed), (batch["image"], plain)):
        assert_allclose(mixed, share * given + (1 - share) * np.roll(given, 1, 0), atol=1e-6)


@pytest.mark.parametrize("tensor", [fl.ToTensor(), fl.ToTensor("uint8", "HWC")], ids=repr)
def test_cutmix_passes_a_box_on_and_weighs_labels_by_area(tensor):
    samples = [{"image": np.full((12, 17, 3), 50 * i, np.uint8), "label": i} for i in range(5)]
    plain = batch_of(samples, [fl.Stack(), tensor])["image"]
    for seed in range(10):
        batch = batch_of(samples, [fl.Stack(), tensor, fl.CutMix(num_classes=5)], seed=seed)
        box = batch["image"][0] != plain[0]
        assert_array_equal(batch["image"], np.where(box, np.roll(plain, 1, 0), plain))
        assert box.sum() == np.prod([len(set(axis)) for axis in box.nonzero()])
        expected = (1 - box.mean()) * np.eye(5) + box.mean() * np.roll(np.eye(5), 1, 0)
        assert_allclose(batch["label"], expected, atol=1e-6)


@pytest.mark.parametrize("kind", [fl.MixUp, fl.CutMix])
def test_mirror_partners_keep_repeats_apart(kind):
    samples = [{"image": np.full((20, 20), i, np.float32), "label": i} for i in range(9)]
    ops = [fl.Stack(), kind(alpha=50, num_classes=9, partner="mirror")]
    batch = batch_of(samples, ops, sampler=fl.RepeatedAugmentation(3))
    own, other = np.eye(9)[batch["index"]], np.eye(9)[batch["index"][::-1]]
    share = batch["label"][0, batch["index"][0]]
    assert share < 0.95
    assert_allclose(batch["label"], share * own + (1 - share) * other, atol=1e-6)
    assert_allclose(batch["image"].mean((1, 2)), batch["label"] @ np.arange(9), atol=1e-5)


@pytest.mark.parametrize("alpha", [0.2, 1, 8])
def test_the_share_follows_a_beta_distribution(alpha):
    samples = [{"image": np.zeros((1, 1)), "label": i % 2} for i in range(4000)]
    loader = fl.Loader(samples, [fl.Stack(), fl.MixUp(alpha=alpha, num_classes=2)], batch_size=2)
    shares = [batch["label"][0, 0] for batch in loader]
    assert stats.kstest(shares, stats.beta(alpha, alpha).cdf).statistic < 0.045


def test_a_choice_is_drawn_once_a_batch_and_labels_keep_their_shape():
    mix = fl.RandomChoice([fl.MixUp(num_classes=5), fl.CutMix(num_classes=5)])
    loader = fl.Loader(LABELED * 60, [*TENSORS, fl.RandomApply([mix])], batch_size=5)
    plain = batch_of(LABELED, TENSORS)["image"]
    kinds = []
    for batch in loader:
        assert batch["label"].shape == (5, 5)
        copied = (batch["image"] == plain) | (batch["image"] == np.roll(plain, 1, 0))
        (kind,) = {
            ((a == b).all(), c.all()) for a, b, c in zip(batch["image"], plain, copied, strict=True)
        }
        kinds.append(kind)
    assert len(set(kinds)) == 3


def test_mixing_depends_on_neither_threads_nor_a_resume():
    loader = fl.Loader(LABELED * 4, [*TENSORS, fl.MixUp(num_classes=5)], batch_size=3, threads=1)
    batches = iter(loader)
    next(batches)
    resumed = loader.replace(threads=4)
    resumed.load_state_dict(loader.state_dict())
    for ours, theirs in zip(batches, resumed, strict=True):
        assert_array_equal(ours["image"], theirs["image"])


def test_shares_and_no_labels_can_be_mixed():
    samples = [{"image": np.full((2, 2), i / 2), "tags": [i, 1, 0]} for i in range(2)]
    batch = batch_of(samples, [fl.Stack(), fl.MixUp(labels_getter="tags")])
    assert_allclose(batch["tags"][:, 0], 2 * batch["image"][:, 0, 0], atol=1e-6)
    alone = batch_of(samples, [fl.Stack(), fl.MixUp(labels_getter=None)])
    assert_array_equal(alone["image"], batch["image"])
    assert_array_equal(alone["tags"], [[0, 1, 0], [1, 1, 0]])


def test_a_label_past_the_classes_names_its_sample():
    with pytest.raises(fl.DataError, match=r"list\[3\].* from 0 to 2, got 3"):
        batch_of(LABELED, [*TENSORS, fl.CutMix(num_classes=3)])


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_padding_images_and_masks(layout):
    sizes = [(5, 9), (11, 2), (1, 16)]
    samples = [{"image": picture(*s), "mask": np.ones(s, np.int64), "label": 1} for s in sizes]
    pad = fl.PadBatch(fill={"image": (1, 2, 3), "mask": -1}, multiple=4)
    batch = batch_of(samples, [fl.ToTensor("uint8", layout), pad])
    images = batch["image"] if layout == "HWC" else batch["image"].transpose(0, 2, 3, 1)
    for sample, image, mask, (height, width) in zip(
        samples, images, batch["mask"], sizes, strict=True
    ):
        expected = np.tile(np.uint8([1, 2, 3]), (12, 16, 1))
        expected[:height, :width] = sample["image"]
        assert_array_equal(image, expected)
        margins = ((0, 12 - height), (0, 16 - width))
        assert_array_equal(mask, np.pad(sample["mask"], margins, constant_values=-1))
    assert_array_equal(batch["image_size"], sizes)
    assert list(batch) == ["image", "mask", "label", "image_size", "mask_size", "index"]


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_wide_margin_keeps_the_order_of_its_colours(layout):
    samples = [{"image": picture(3, 7)}, {"image": picture(150, 200)}]
    batch = batch_of(samples, [fl.ToTensor("uint8", layout), fl.PadBatch(fill=(1, 2, 3))])
    image = batch["image"][0] if layout == "HWC" else batch["image"][0].transpose(1, 2, 0)
    expected = np.tile(np.uint8([1, 2, 3]), (150, 200, 1))
    expected[:3, :7] = samples[0]["image"]
    assert_array_equal(image, expected)


def test_one_huge_sample_is_a_mismatch_and_not_a_lack_of_memory():
    samples = [{"x": np.zeros(25_000_000 if i == 0 else 4, np.float32)} for i in range(4096)]
    with pytest.raises(fl.DataError, match="cannot be in one batch"):
        fl.Loader(samples, batch_size=4096, threads=1).peek()


def test_padding_arrays_of_any_length():
    samples = [{"tokens": np.arange(n), "boxes": np.ones((n, 4))} for n in (2, 0, 3)]
    batch = batch_of(samples, [fl.PadBatch("tokens", fill=-100), fl.PadBatch()])
    assert_array_equal(batch["tokens"], [[0, 1, -100], [-100] * 3, [0, 1, 2]])
    assert_array_equal(batch["boxes"].sum(-1), [[4, 4, 0], [0, 0, 0], [4, 4, 4]])
    assert_array_equal(batch["tokens_length"], [2, 0, 3])
    assert batch_of(samples[1:2], [fl.PadBatch(["tokens", "boxes"])])["boxes"].shape == (1, 0, 4)


def test_a_colour_pads_only_images():
    samples = [{"image": picture(5, 5 + n), "boxes": np.ones((n, 4))} for n in (0, 1)]
    batch = batch_of(samples, [fl.PadBatch(fill=(1, 2, 3))])
    assert_array_equal(batch["image"][0, 0, -1], (1, 2, 3))
    assert not batch["boxes"][0].any()
    with pytest.raises(fl.DataError, match="from 0 to 4294967295"):
        batch_of([{"x": np.uint32([1])}], [fl.PadBatch("x", fill=-100)])


def test_padding_never_adds_channels():
    with pytest.raises(fl.DataError, match="cannot be in one batch"):
        batch_of([picture(9, 9), picture(9, 9, channels=1)], [fl.PadBatch()])


def test_stack_refuses_another_shape():
    assert batch_of([picture(5, 6)] * 2, [fl.Stack()])["image"].shape == (2, 5, 6, 3)
    with pytest.raises(fl.DataError, match=r"list\[1\].*\(6, 5, 3\), not uint8 \(5, 6, 3\)"):
        batch_of([picture(5, 6), picture(6, 5)], [fl.Stack()])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "bool"])
def test_raw_bytes_are_numpys(dtype):
    array = picture(6, 7).astype(dtype)
    batch = draws([fl.DecodeRaw((6, 7, 3), dtype)], array.tobytes(), 2)
    assert_array_equal(batch["image"], np.stack([array] * 2), strict=True)
    planar = array.transpose(2, 0, 1).tobytes()
    assert_array_equal(apply([fl.DecodeRaw((3, 6, 7), dtype, layout="CHW")], planar), array)
    flat = draws([fl.DecodeRaw(126, dtype, field="x")], {"x": array.tobytes()}, 1)["x"]
    assert_array_equal(flat, array.reshape(1, -1))


def test_raw_bytes_of_another_length_are_a_bad_sample():
    with pytest.raises(fl.DataError, match=r"has 5 bytes, but uint8 of shape \(2, 3\) has 6"):
        apply([fl.DecodeRaw((2, 3))], b"12345")


def test_to_dtype():
    image = picture(6, 7)
    sample = {"image": image, "mask": image[..., 0], "label": 3}
    assert_array_equal(apply([fl.ToDtype(np.float32)], image), image.astype("f"), strict=True)
    types = {"image": "float32", "mask": "int64", "label": "float16"}
    batch = draws([fl.Stack(), fl.ToDtype(types, scale=True)], sample, 1)
    assert_array_equal(batch["image"][0], image / np.float32(255), strict=True)
    assert_array_equal(batch["mask"][0], image[..., 0].astype("int64"), strict=True)
    assert_array_equal(batch["label"], np.float16([3]), strict=True)
    assert_array_equal(apply([fl.ToDtype("int8")], np.array([[-1.7, 2.9, 500]])), [[-1, 2, 127]])
    assert draws([fl.ToDtype({"id": "uint64"})], {"id": 2**60 + 1}, 1)["id"].item() == 2**60 + 1


def test_rename_and_drop():
    sample = {"img": picture(6, 6), "a": 1, "b": 2, "note": "x"}
    names = {"img": "image", "a": "b", "b": "a"}
    batch = draws([fl.Rename(names), fl.Drop(["note", "absent"]), fl.CenterCrop(2)], sample, 1)
    assert list(batch) == ["image", "b", "a", "index"]
    assert (batch["image"].shape, batch["a"], batch["b"]) == ((1, 2, 2, 3), 2, 1)


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([fl.ToTensor(), fl.MixUp(num_classes=3)], "would be a list"),
        ([fl.CenterCrop(4), fl.MixUp(num_classes=3)], "put ToTensor"),
        ([fl.CenterCrop(4), fl.CutMix()], "num_classes is needed"),
        ([fl.CenterCrop(4), fl.CutMix(labels_getter="y")], 'no labels in "y"'),
        ([fl.CenterCrop(4), fl.CutMix(num_classes=3), fl.ToTensor()], "put it before CutMix"),
        (
            [*TENSORS, fl.MixUp(num_classes=3), fl.CutMix(label_smoothing=0.1)],
            "must be the same in all",
        ),
        ([fl.Stack(), fl.CutMix(num_classes=3), fl.CutMix(num_classes=9)], "the same in all"),
        ([fl.Stack(), fl.CutMix(num_classes=3), fl.PadBatch()], "put it before CutMix"),
        ([fl.PadBatch(fill={"masks": 255})], 'fill names "masks"'),
        ([fl.Pad(1, {"masks": 255})], 'fill names "masks"'),
        ([fl.Pad(1, 0.485)], "and whole"),
        ([fl.PadBatch(), fl.PadBatch()], "nothing that it pads"),
        ([fl.PadBatch("label")], "has no length"),
        ([fl.Rename({"image": "label"})], "two fields"),
        ([fl.Rename({"label": "index"})], "a name that batches use"),
        ([fl.Drop("path")], 'no field "path"'),
        ([fl.DecodeRaw(3)], "not bytes"),
        ([fl.ToDtype("int32", scale=True)], "white is unknown"),
    ],
)
def test_mistakes_show_at_construction(folder, ops, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader(fl.ImageFolder(folder), [fl.DecodeImage(), *ops], batch_size=1)
