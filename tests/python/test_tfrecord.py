import gzip
import json
import os
import pickle
import zlib

import numpy as np
import pytest
from helpers import AUGMENT, encode, picture, run_python, samples, write
from numpy.testing import assert_array_equal
from record_files import example, frame_head, frames, tfrecord

import feedline as fl

LABELS = tfrecord(*({"label": [i]} for i in range(5)))
FRAME = len(LABELS) // 5
SEQUENCES = [
    example({"id": [-5]}, steps={"xy": [[0.5, 1.0], [2.0, 3.0]], "word": [[b"a\0"], [b""]]}),
    example({"id": [2**62]}, steps={"xy": [[4.0, 5.0]], "word": []}, packed=False),
]


@pytest.fixture
def source(tmp_path):
    def make(content, features=None, **options):
        return fl.TFRecord(write(tmp_path / "a.tfrecord", content), features, **options)

    return make


def whole(source, ops=(), **settings):
    (batch,) = fl.Loader(source, ops, batch_size=len(source), **settings)
    return batch


def test_single_values_are_stacked_and_all_else_is_listed(source):
    rows = [{"image": [b"x" * i], "label": [i], "box": [0.5, i], "tag": [b"t"] * i} for i in (1, 2)]
    batch = whole(source(tfrecord(*rows)))
    assert list(batch) == ["box", "image", "label", "tag", "index"]
    assert_array_equal(batch["label"], np.int64([1, 2]), strict=True)
    assert (batch["image"], batch["tag"]) == ([b"x", b"xx"], [[b"t"], [b"t", b"t"]])
    assert isinstance(batch["box"], list)  # Although these two are equally long.
    assert_array_equal(batch["box"][1], np.float32([0.5, 2]), strict=True)


@pytest.mark.parametrize("step", [fl.Map(dict), fl.Map(lambda xy: xy[:1], field="xy")], ids=repr)
def test_sequences_stay_lists_through_a_map(source, step):
    batch = whole(source(frames(SEQUENCES)), [step])
    assert_array_equal(batch["id"], [-5, 2**62])
    assert batch["word"] == [[b"a\0", b""], []]
    assert isinstance(batch["xy"], list)
    assert_array_equal(batch["xy"][1], np.float32([[4, 5]]), strict=True)


def test_declared_features_are_chosen_renamed_shaped_and_filled_in(source):
    content = tfrecord(
        {"a/name": ["é".encode()], "grid": [1, 2, 3, 4], "w": [0.5], "other": [1]},
        {"a/name": [b""], "grid": []},
    )
    features = {
        "name": {"key": "a/name", "dtype": "text"},
        "grid": {"shape": (2, 2), "default": 9},
        "w": {"dtype": np.float32, "default": 1},
    }
    batch = whole(source(content, features))
    assert (list(batch), batch["name"]) == (["name", "grid", "w", "index"], ["é", ""])
    assert_array_equal(batch["grid"], [[[1, 2], [3, 4]], [[9, 9], [9, 9]]])
    assert_array_equal(batch["w"], np.float32([0.5, 1]), strict=True)
    assert source(content, ["w"]).features == {"w": {"dtype": "float32", "shape": []}}


def test_a_step_that_changes_a_default_in_place_changes_only_its_own(source):
    def add_one(values):
        values += 1
        return values

    records = source(tfrecord({"x": [1]}, {}, {}), {"x": {"default": [0]}})
    assert_array_equal(whole(records, [fl.Map(add_one, "x")], threads=1)["x"], [[2], [1], [1]])


def test_a_record_that_lacks_a_feature_names_file_record_and_key(source):
    first = {"label": [1], "id": [1]}
    records = source(tfrecord(first, {"id": [2]}))
    where = rf"a\.tfrecord, record 1 at offset {len(tfrecord(first))}"
    with pytest.raises(fl.DataError, match=rf'{where}: .*lacks the feature "label", and has "id"'):
        whole(records)


def test_a_rare_feature_is_a_list_and_index_makes_way(source):
    records = source(tfrecord({"index": [7], "rare": [1]}, {"index": [8]}, {"index": [9]}))
    assert [list(values) for values in whole(records)["rare"]] == [[1], [], []]
    assert_array_equal(whole(records)["source_index"], [7, 8, 9])


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"dtype": "float32"}, "holds int64, not float32"),
        ({"shape": []}, r"4 values, which do not fit the shape \[\]"),
        ({"shape": [-1, 3]}, "4 values"),
        ({"shape": [-1, 4]}, "in steps of another size"),
    ],
)
def test_a_record_that_does_not_fit_is_bad(source, feature, message):
    with pytest.raises(fl.DataError, match=message):
        source(frames([example({}, steps={"x": [[1, 2], [3, 4]]})]), {"x": feature})[0]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["lable"], 'did you mean "label"'),
        ({"label": "int"}, "dtype must be one of"),
        ({"label": {"shape": [2, -1]}}, "only the first may be -1"),
        ({"label": {"shape": [2**40, 2**40]}}, "shape must be"),
        ({"label": {"default": "x"}}, "default must be int64"),
        ({"label": {"shape": [3], "default": [1, 2]}}, "default must be"),
        ({"label": {"defualt": 0}}, 'did you mean "default"'),
        ({"label": None, "y": {"key": "label"}}, "twice"),
        ("label", "a list of keys"),
    ],
)
def test_bad_features_fail_at_construction(source, features, message):
    with pytest.raises(fl.ConfigError, match=f"TFRecord.*{message}"):
        source(LABELS, features)


def test_a_misspelled_feature_with_a_default_warns(source):
    with pytest.warns(UserWarning, match='did you mean "label"'):
        source(LABELS, {"lable": {"dtype": "int64", "default": 0}})


def test_a_pipeline_is_checked_up_front(source):
    with pytest.raises(fl.ConfigError, match='"label"'):
        fl.Loader(source(LABELS), AUGMENT, batch_size=1)


def in_two_streams(content):
    return gzip.compress(content[:50]) + gzip.compress(content[50:]) + bytes(9)


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress, in_two_streams])
def test_compression_is_found_from_the_bytes(source, pack):
    assert_array_equal(source(pack(LABELS)).column("label"), range(5))


def test_a_length_that_reads_as_gzips_mark_is_still_a_length(source):
    content = tfrecord({"x": [bytes(0x8B1F - 23)]})
    assert content.startswith(b"\x1f\x8b")
    assert len(source(content)[0]["x"]) == 0x8B1F - 23


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"label,image\n1,cat.jpg\n", "not a TFRecord file"),
        (gzip.compress(b"label,image\n1,cat.jpg\n"), "once unpacked, it is not a TFRecord file"),
        (frame_head(2**63 + 5) + bytes(99), "cut off.* record 0 at offset 0"),
        (LABELS[:FRAME] + b"\1" + LABELS[FRAME + 1 :], f"record 1 at offset {FRAME} fails its"),
        (gzip.compress(LABELS)[:40], "cut off at offset 40"),
        (gzip.compress(LABELS)[:-8] + bytes(8), "damaged before offset"),
        (frames([b"plain text"]), "not an Example"),
        (b"\x04\x22\x4d\x18" + bytes(20), "lz4"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_cause(source, content, message):
    with pytest.raises(fl.DataError, match=rf"a\.tfrecord.*{message}"):
        source(content)


def test_a_cut_anywhere_in_a_record_names_the_offset(source):
    for end in range(3 * FRAME + 1, 4 * FRAME):
        where = f"ends at offset {end}, inside record 3 at offset {3 * FRAME}"
        with pytest.raises(fl.DataError, match=rf"a\.tfrecord: the file is cut off: it {where}"):
            source(LABELS[:end])


def test_a_damaged_record_is_one_bad_sample(source):
    damaged = bytearray(LABELS)
    damaged[FRAME - 5] ^= 1  # The first label.
    loader = fl.Loader(source(damaged), batch_size=5, on_error="replace")
    with pytest.warns(UserWarning, match="checksum"):
        (batch,) = loader
    assert list(batch["index"]) == [-1, 1, 2, 3, 4]


def test_a_huge_record_is_refused_before_memory_is_taken_and_offsets_pass_4_gib(tmp_path):
    path = write(tmp_path / "a.tfrecord", frame_head(9 << 30))
    os.truncate(path, (9 << 30) + 16)  # A hole, which takes no room.
    with path.open("ab") as file:
        file.write(LABELS * 4)
    program = """
        import feedline as fl, helpers
        for _ in ("scanned", "from the cache"):
            source = fl.TFRecord(sys.argv[1])
            assert source[-1] == {"label": 4}
        try:
            source[0]
        except fl.DataError as error:
            print("over the limit" in error.reason, helpers.status("VmHWM") < 500_000)
    """
    assert run_python(program, path) == "True True\n"


def test_columns_spec_and_pickle(source):
    images = [encode(picture(20 + i, 30)) for i in range(4)]
    rows = [{"image": [images[i]], "label": [i % 2], "ids": [7] * i} for i in range(4)]
    records = source(tfrecord(*rows), classes=["cat", "dog"])
    assert_array_equal(records.column("size"), [[20 + i, 30] for i in range(4)])
    assert_array_equal(records.column("ids.length"), range(4))
    with pytest.raises(fl.ConfigError, match=r'choose from "ids\.length", "size", "label"'):
        records.column("ids")
    loader = fl.Loader(records, AUGMENT, batch_size=3, shuffle=True)
    copies = [fl.Loader.from_spec(json.dumps(loader.spec())), pickle.loads(pickle.dumps(loader))]
    expected = samples(loader)
    for copy in copies:
        assert (samples(copy), copy.dataset.classes) == (expected, ["cat", "dog"])


def test_records_sorted_by_class_are_mixed_in_the_first_batch(data):
    records = fl.TFRecord(data / "records/cifar-raw.tfrecord")
    assert_array_equal(records.column("label"), np.repeat(range(10), 100))
    batch = fl.Loader(records, batch_size=100, shuffle=True).peek()
    assert (set(batch["label"]), batch["label"].shape) == (set(range(10)), (100,))
    assert {len(image) for image in batch["image"]} == {32 * 32 * 3}


def flat(value):
    if isinstance(value, bytes | list):
        return value if isinstance(value, list) else [value]
    return np.ravel(value).tolist()


def listed(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def assert_reads_as_tensorflow(paths, compression=""):
    import tensorflow as tf

    ours = fl.TFRecord(paths)
    theirs = list(tf.data.TFRecordDataset(list(map(str, paths)), compression).as_numpy_iterator())
    assert len(ours) == len(theirs) > 0
    for index, record in enumerate(theirs):
        message = tf.train.SequenceExample.FromString(record)
        expected = {key: listed(feature) for key, feature in message.context.feature.items()}
        for key, steps in message.feature_lists.feature_list.items():
            expected[key] = [value for step in steps.feature for value in listed(step)]
        assert {key: flat(value) for key, value in ours[index].items()} == expected


@pytest.mark.frameworks
@pytest.mark.parametrize(
    "pattern",
    ["*.tfrecord", "tfx-cifar10/*.tfrecord", "tfx-taxi-gzip/*", "torchdata/ex*", "torchdata/seq*"],
)
def test_shared_files_read_as_tensorflow_reads_them(data, pattern):
    paths = sorted((data / "records").glob(pattern))
    assert_reads_as_tensorflow(paths, "GZIP" if "gzip" in pattern else "")


@pytest.mark.frameworks
@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_what_tensorflow_writes_is_read(tmp_path, compression):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(tmp_path / "a"), compression) as writer:
        for record in SEQUENCES:
            writer.write(record)
    assert compression or (tmp_path / "a").read_bytes() == frames(SEQUENCES)
    assert_reads_as_tensorflow([tmp_path / "a"], compression)


@pytest.mark.frameworks
def test_tensorflows_features_mean_the_same(source):
    import tensorflow as tf

    features = {
        "name": tf.io.FixedLenFeature([], tf.string, default_value=b"\xff"),
        "grid": tf.io.FixedLenFeature([2, 2], tf.int64, default_value=tf.ones([2, 2], tf.int64)),
        "rows": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
        "ids": tf.io.VarLenFeature(tf.int64),
    }
    rows = [{"name": [b"a"], "grid": [1, 2, 3, 4], "rows": [0.5] * 6, "ids": [5, 6]}, {}]
    ours = source(tfrecord(*rows), features)
    for index, row in enumerate(rows):
        theirs = tf.io.parse_single_example(example(row), features)
        theirs["ids"] = theirs["ids"].values
        for name, value in theirs.items():
            assert_array_equal(ours[index][name], value.numpy(), strict=True)
    with pytest.raises(fl.ConfigError, match="RaggedFeature"):
        source(LABELS, {"label": tf.io.RaggedFeature(tf.int64)})
