import os
import pickle

import numpy as np
import pytest
from helpers import AUGMENT, encode, indices, make_folder, picture, run_python, samples, write
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

JPEG = encode(picture(6, 9))


def tree(root, *names):
    for name in names:
        write(root / name, JPEG)
    return root


def relative_paths(source, root):
    return [os.path.relpath(path, root) for path in source.column("path")]


def test_litter_is_no_class_and_no_sample_but_is_counted(tmp_path):
    litter = [".ipynb_checkpoints/a.jpg", "__MACOSX/cat/._a.jpg", "README.md", "cat/._a.jpg"]
    litter += ["cat/Thumbs.db", "cat/.ipynb_checkpoints/a-checkpoint.jpg", "cat/notes"]
    tree(tmp_path, "cat/a.jpg", *litter)
    os.mkfifo(tmp_path / "cat/pipe.jpg")
    source = fl.ImageFolder(tmp_path)
    assert (source.classes, len(source), source.ignored) == (["cat"], 1, len(litter) + 1)


def test_all_names_are_found_in_an_order_of_their_own(tmp_path):
    names = [
        "B/A.JPG",
        "B/b.Jpeg",
        "B/é ü.png",
        "B/x/1.jpg",
        "B/x-y/1.jpg",
        "B/x/z/1.jpg",
        "a/1.jpg",
    ]
    tree(tmp_path / "root", *reversed(names))
    tree(tmp_path / "elsewhere", "linked.jpg")
    (tmp_path / "root/c").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/a/2.jpg").symlink_to(tmp_path / "elsewhere/linked.jpg")
    (tmp_path / "root/a/loop").symlink_to(tmp_path / "root")
    source = fl.ImageFolder(tmp_path / "root")
    assert relative_paths(source, tmp_path / "root") == [*names, "a/2.jpg", "c/linked.jpg"]
    assert source.class_to_idx == {"B": 0, "a": 1, "c": 2}
    assert_array_equal(source.column("label"), [0] * 6 + [1, 1, 2])
    assert_array_equal(source.column("size"), [[6, 9]] * 9)
    assert source[-1] == {"image": JPEG, "label": 2}


def test_a_name_that_is_not_utf8_is_read_and_reported(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    path = write(tmp_path / name / f"{name}.jpg", b"")
    source = fl.ImageFolder(tmp_path)
    assert source.classes == [name]
    with pytest.raises(fl.DataError, match=r"caf\\xe9.jpg") as caught:
        list(fl.Loader(source, AUGMENT, batch_size=1))
    assert caught.value.sample == str(path)


def test_an_empty_class_warns_and_later_classes_keep_their_numbers(tmp_path):
    tree(tmp_path, "a/1.jpg", "c/1.jpg")
    with pytest.warns(UserWarning, match='"b"'):
        assert list(fl.ImageFolder(tmp_path, ["a", "b", "c"]).column("label")) == [0, 2]
    (tmp_path / "b").mkdir()
    with pytest.warns(UserWarning, match='no images.*"b"'):
        assert list(fl.ImageFolder(tmp_path).column("label")) == [0, 2]
    with pytest.warns(UserWarning, match='not in classes.*"b"'):
        source = fl.ImageFolder(tmp_path, classes=["c", "a"])
    assert relative_paths(source, tmp_path) == ["c/1.jpg", "a/1.jpg"]


def test_images_without_a_class_warn(tmp_path):
    with pytest.warns(UserWarning, match="outside any"):
        fl.ImageFolder(tree(tmp_path, "a/1.jpg", "2.jpg"))


def test_images_in_an_unsupported_format_are_not_dropped_unasked(tmp_path):
    tree(tmp_path, "a/1.jpg", "a/2.HEIC")
    with pytest.raises(fl.ConfigError, match=r"such as a/2\.HEIC; convert them, or pass skip_uns"):
        fl.ImageFolder(tmp_path)
    source = fl.ImageFolder(tmp_path, skip_unsupported=True)
    assert (len(source), source.ignored) == (1, 1)
    assert len(fl.Loader.from_spec(fl.Loader(source, batch_size=1).spec()).dataset) == 1
    assert len(fl.ImageFolder(tree(tmp_path, "a/2.jpg"))) == 2


def test_a_folder_without_usable_images_says_why(tmp_path):
    with pytest.raises(fl.ConfigError, match="No such file"):
        fl.ImageFolder(tmp_path / "missing")
    with pytest.raises(fl.ConfigError, match="found no images"):
        fl.ImageFolder(tmp_path)
    with pytest.raises(fl.ConfigError, match="labeled=False"):
        fl.ImageFolder(tree(tmp_path, "1.jpg"))
    assert fl.ImageFolder(tmp_path, labeled=False)[0] == {"image": JPEG}


def test_a_missing_file_is_a_bad_sample_not_a_gap(tmp_path):
    tree(tmp_path, "a/1.jpg")
    (tmp_path / "a/2.jpg").symlink_to("nowhere")
    with pytest.raises(fl.DataError, match=r"2\.jpg: cannot open"):
        list(fl.Loader(fl.ImageFolder(tmp_path), batch_size=2))


def test_a_relative_root_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path, "root/a/1.jpg"))
    source = fl.ImageFolder("root")
    monkeypatch.chdir("/")
    assert source[0]["image"] == JPEG


def test_paths_are_packed(tmp_path):
    for number in range(1000):
        write(tmp_path / "files" / f"n01440764_{number:05}.JPEG", b"")
    (tmp_path / "root").mkdir()
    for number in range(1000):
        (tmp_path / "root" / f"n{number:08}").symlink_to(tmp_path / "files")
    program = """
        import feedline as fl, helpers
        before = helpers.status("VmRSS")
        source = fl.ImageFolder(sys.argv[1])
        print(len(source), helpers.status("VmRSS") - before)
    """
    count, kilobytes = map(int, run_python(program, tmp_path / "root").split())
    assert count == 1_000_000
    assert kilobytes < 60_000  # The text alone is 30 MB.


def test_subset_and_concat(folder):
    whole = fl.ImageFolder(folder)
    parts = fl.Concat(
        [fl.Subset(whole, range(9)), fl.Subset(whole, []), fl.Subset(whole, np.arange(9, 23))]
    )
    assert (len(parts), parts.classes) == (23, whole.classes)
    assert list(parts.column("path")) == list(whole.column("path"))
    for copy in (parts, pickle.loads(pickle.dumps(parts))):
        ours, expected = (fl.Loader(s, AUGMENT, batch_size=4, shuffle=True) for s in (copy, whole))
        assert samples(ours) == samples(expected)
    picked = fl.Subset(whole, [20, 3, 3])
    assert [picked[i] for i in range(3)] == [whole[20], whole[3], whole[3]]
    assert indices(fl.Loader(picked, batch_size=2)) == [0, 1, 2]


@pytest.mark.parametrize("bad", [[23], [-1], [0.5], [True, False], "abc", 5, [[1]]])
def test_subset_refuses_bad_indices(folder, bad):
    with pytest.raises(fl.ConfigError, match="Subset: indices"):
        fl.Subset(fl.ImageFolder(folder), bad)


def test_what_other_loaders_take_gets_a_hint(folder):
    source = fl.ImageFolder(folder)
    loader = fl.Loader(source, batch_size=1)
    for mistake, hint in [
        (lambda: loader.replace(source=(np.ones((4, 2)), np.ones(4))), "pass Arrays"),
        (lambda: fl.FileList(["a.jpg"]), "save it as CSV"),
        (lambda: fl.ImageFolder(folder, AUGMENT), "give the Loader a list of operators"),
        (lambda: fl.RepeatedAugmentation(source, 3), "cannot be a source"),
        (lambda: fl.Weighted(source), "cannot be a source"),
        (lambda: loader.replace(sampler=[fl.Buckets(), fl.RepeatedAugmentation()]), "combine"),
        (lambda: loader.load_state_dict({"loader": loader.state_dict()}), "not a loader's state"),
    ]:
        with pytest.raises(fl.ConfigError, match=hint):
            mistake()


def test_an_epoch_without_a_batch_warns():
    for source in ([], [{"x": 1}]):
        with pytest.warns(UserWarning, match="the epoch has no batch"):
            assert [*fl.Loader(source, batch_size=2, last="drop")] == []


def test_concat_refuses_labels_that_clash(folder, tmp_path):
    with pytest.raises(fl.ConfigError, match='label 0 means "class0" in one source and "dog"'):
        fl.Concat([fl.ImageFolder(folder), fl.ImageFolder(tree(tmp_path, "dog/1.jpg"))])


def test_any_object_with_a_length_and_items_is_a_source():
    class Pairs:
        def __len__(self):
            return 5

        def __getitem__(self, index):
            return Image.fromarray(picture(9, 9 + index)).convert("P"), index * 10

    (batch,) = fl.Loader(fl.Subset(Pairs(), [4, 1]), [fl.CenterCrop(9)], batch_size=2)
    assert_array_equal(batch["image"][1], np.asarray(Pairs()[1][0].convert("RGB"))[:, :9])
    assert_array_equal(batch["label"], [40, 10])


def test_a_subclass_may_override_its_samples(folder):
    class Relabeled(fl.ImageFolder):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return super().__getitem__(index + 20) | {"label": 99}

    (batch,) = fl.Loader(Relabeled(folder), AUGMENT, batch_size=8)
    assert list(batch["label"]) == [99, 99]


def test_a_signal_interrupts_a_scan(tmp_path):
    # Links make billions of folders of these few, so that the scan would never end.
    for level in range(40):
        (tmp_path / str(level + 1)).mkdir()
    for level in range(1, 40):
        for name in "ab":
            (tmp_path / str(level) / name).symlink_to(tmp_path / str(level + 1))
    program = """
        import signal, feedline as fl
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            fl.ImageFolder(sys.argv[1])
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(program, tmp_path / "5") == "interrupted\n"


def test_each_kind_of_field_is_batched_by_its_rule():
    sample = {"name": "é", "raw": b"x", "weight": np.float32(2), "ok": True, "point": [1.5, 2]}
    (batch,) = fl.Loader([sample, sample], batch_size=2)
    assert (batch["name"], batch["raw"]) == (["é", "é"], [b"x", b"x"])
    assert_array_equal(batch["weight"], np.float32([2, 2]), strict=True)
    assert_array_equal(batch["ok"], np.array([True, True]), strict=True)
    assert_array_equal(batch["point"], [[1.5, 2], [1.5, 2]])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"x": [1, 2]}, r"int64 \(2\), not int64 \(1\)"),
        ({"y": [1]}, "fields"),
        ({"x": None}, '"x"'),
    ],
)
def test_samples_that_cannot_share_a_batch_are_named(second, message):
    with pytest.raises(fl.DataError, match=rf"list\[1\].*{message}"):
        list(fl.Loader([{"x": [1]}, second], batch_size=2))


def test_a_dataset_is_never_written_to(tmp_path):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}

    make_folder(tmp_path, 6)
    before = snapshot()
    assert len(list(fl.Loader(fl.ImageFolder(tmp_path), AUGMENT, batch_size=2))) == 3
    assert snapshot() == before


def test_a_column_of_zeros_and_ones_is_not_taken_for_indices():
    rows = [{"number": i} for i in range(4)]
    with pytest.raises(fl.ConfigError, match="if it is a mask"):
        fl.Subset(rows, [1, 1, 0, 1])
