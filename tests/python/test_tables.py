"""Parquet and Arrow give what pyarrow reads."""

import datetime
import decimal
import json
import os
import pickle
import random

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sounds
from helpers import TESTS, assert_same_batches, cli, encode, indices, picture, run_python, write
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from remote_hubs import hugging_face
from remote_servers import TOKEN, Reply, web_site
from table_files import (
    FILE,
    arrow_bytes,
    assert_equals_table,
    image_table,
    parquet_bytes,
    photos,
    with_features,
)

import feedline as fl

CROP = [fl.DecodeImage(), fl.RandomResizedCrop(16)]
# Each way to store a table: the source, and a function that returns the file's bytes.
FORMS = {
    "plain": (fl.Parquet, lambda t: parquet_bytes(t, compression="none", use_dictionary=False)),
    "snappy": (fl.Parquet, lambda t: parquet_bytes(t, row_group_size=7)),
    "zstd": (fl.Parquet, lambda t: parquet_bytes(t, compression="zstd", row_group_size=9)),
    "gzip": (fl.Parquet, lambda t: parquet_bytes(t, compression="gzip", data_page_version="2.0")),
    "stream": (fl.Arrow, lambda t: arrow_bytes(t, rows=7)),
    "legacy stream": (fl.Arrow, lambda t: arrow_bytes(t, use_legacy_format=True)),
    "file": (fl.Arrow, lambda t: arrow_bytes(t, footer=True, rows=9)),
    "lz4": (fl.Arrow, lambda t: arrow_bytes(t, footer=True, rows=9, compression="lz4")),
}
every_form = pytest.mark.parametrize("form", FORMS)
both_formats = pytest.mark.parametrize("form", ["snappy", "stream"])


def store(tmp_path, table, form="snappy", name="table", **options):
    kind, to_bytes = FORMS[form]
    return kind(write(tmp_path / name, to_bytes(table)), **options)


def whole(source, ops=()):
    (batch,) = fl.Loader(source, ops, batch_size=len(source))
    return batch


def copies(cache):
    return list(cache.rglob("*.unpacked"))


def random_type(rng, depth):
    leaves = [pa.int8(), pa.uint16(), pa.int64(), pa.float64(), pa.bool_(), pa.string(), FILE]
    choice = rng.randrange(6) if depth else 5
    if choice < 2:
        return (pa.list_, pa.large_list)[choice](random_type(rng, depth - 1))
    if choice == 2:
        return pa.struct([(key, random_type(rng, depth - 1)) for key in "abc"[: rng.randint(1, 3)]])
    if choice == 3:
        return pa.map_(pa.int32(), random_type(rng, depth - 1))
    return rng.choice([*leaves, pa.large_string()])


def random_value(rng, kind, nulls):
    if rng.random() < nulls:
        return None
    if kind == FILE:
        return {"bytes": rng.randbytes(rng.randrange(3000)), "path": rng.choice([None, "a.jpg"])}
    if pa.types.is_map(kind):
        return [(key, random_value(rng, kind.item_type, nulls)) for key in range(rng.randrange(3))]
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type, nulls) for field in kind}
    if pa.types.is_nested(kind):
        return [random_value(rng, kind.value_type, nulls) for _ in range(rng.randrange(4))]
    if pa.types.is_integer(kind):
        return rng.randrange(100)
    if pa.types.is_floating(kind):
        return rng.random()
    return rng.random() < 0.5 if kind == pa.bool_() else "aé\n"[: rng.randrange(4)] * 9


@every_form
def test_random_tables_equal_pyarrows_values(tmp_path, form):
    for seed in range(25):
        rng = random.Random(seed)
        nulls, columns = rng.choice([0, 0.2]), {}
        while len(columns) < 4:
            kind = random_type(rng, 3)
            # Bytes within lists of lists are flattened, which the next test covers.
            if "bytes" not in str(kind) or str(kind).count("list<") + str(kind).count("map<") < 2:
                values = [random_value(rng, kind, nulls) for _ in range(20)]
                columns[f"c{len(columns)}"] = pa.array(values, kind)
        table = pa.table(columns)
        assert_equals_table(store(tmp_path, table, form, f"{seed}"), table)


@pytest.mark.parametrize("form", ["snappy", "stream", "lz4"])
def test_each_type_has_its_form(tmp_path, form):
    cases = {
        "half": (pa.array(np.float16([0.5])), np.float16([0.5])),
        "huge": (pa.array([2**64 - 1], pa.uint64()), np.uint64([2**64 - 1])),
        "time": (pa.array([datetime.datetime(1970, 1, 2)], pa.timestamp("ms")), [86_400_000]),
        "day": (pa.array([datetime.date(1970, 1, 3)]), np.int32([2])),
        "price": (pa.array([decimal.Decimal("1.25")]), np.float64([1.25])),
        "code": (pa.array([b"abc"], pa.binary(3)), [b"abc"]),
        "category": (pa.array(["x"]).dictionary_encode(), ["x"]),
        "view": (pa.array(["y" * 20], pa.string_view()), ["y" * 20]),
        "pair": (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), np.int8([[1, 2]])),
        "tensor": (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 3), np.float32)),
            np.ones((1, 2, 3), np.float32),
        ),
        "words": (pa.array([[["a"], ["b", None]]]), ['[["a"],["b",null]]']),
        "blobs": (pa.array([[[b"a"], [b"b", b"c"]]]), [[b"a", b"b", b"c"]]),
        "index": (pa.array([7]), [7]),
    }
    table = pa.table({name: array for name, (array, _) in cases.items()} | {"none": pa.nulls(1)})
    source = store(tmp_path, table, form)
    for name, (_, expected) in cases.items():
        field = "source_index" if name == "index" else name
        for chosen in (source, store(tmp_path, table, form, name, columns=[name])):
            assert_array_equal(whole(chosen)[field], expected, strict=True)
    assert "none" not in whole(source)
    assert source[0]["none"] is None


@both_formats
@pytest.mark.parametrize("axes", [(1, 0, 2), (1, 2, 0), (2, 0, 1)])
def test_a_permuted_tensor_has_its_own_axes(tmp_path, form, axes):
    stored = np.arange(48, dtype=np.int16).reshape(2, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.int16(), [2, 3, 4], permutation=axes)
    flat = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    tensors = pa.ExtensionArray.from_storage(kind, flat)
    table = pa.table({"x": tensors, "all": pa.ListArray.from_arrays([0, 2, 2], tensors)})
    # Arrow's specification: logical axis i is the stored axis permutation[i].
    expected = np.stack([each.transpose(axes) for each in stored])
    batch = whole(store(tmp_path, table, form))
    assert_array_equal(batch["x"], expected, strict=True)
    assert_array_equal(batch["all"][0], expected, strict=True)


def test_a_column_without_a_form_is_left_out(tmp_path):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])])
    table = pa.table({"either": union, "n": [3]})
    with pytest.warns(UserWarning, match='no field can hold "either"'):
        assert store(tmp_path, table, "stream")[0] == {"n": 3}
    with pytest.raises(fl.ConfigError, match=r'"either".*remove it from columns='):
        store(tmp_path, table, "stream", columns=["either"])


def test_the_public_files_equal_pyarrows_values(data):
    paths = sorted(data.glob("tables/parquet-testing/*.parquet"))
    assert paths
    for path in paths:
        assert_equals_table(fl.Parquet(path), pq.read_table(path))
    (path,) = data.glob("tables/pusht-arrow/*.arrow")
    assert_equals_table(fl.Arrow(path.parent), pa.ipc.open_stream(path).read_all())


@pytest.mark.parametrize("name", ["none.parquet", "snappy.parquet", "zstd.parquet", "saved"])
def test_files_from_an_old_release_of_datasets(name):
    path = TESTS / "datasets_2" / name
    if name == "saved":
        source, table = fl.Arrow(path), pa.ipc.open_stream(next(path.glob("*.arrow"))).read_all()
    else:
        source, table = fl.Parquet(path), pq.read_table(path)
    assert_equals_table(source, table)
    assert source.classes == ["a", "b", "c"]
    batch = whole(source, [fl.DecodeImage(), fl.DecodeAudio()])
    assert (batch["image"][0].shape, len(batch["audio"][0])) == ((20, 20, 3), 80)
    assert (batch["grid"].shape, batch["objects.bbox"][2].shape) == ((3, 1, 2), (2, 4))


@every_form
def test_photos_give_the_folders_batches(tmp_path, folder, form):
    plain = fl.ImageFolder(folder)
    rows = [plain[i] for i in range(len(plain))]
    table = image_table([row["image"] for row in rows], [row["label"] for row in rows])
    kind, to_bytes = FORMS[form]
    for number, part in enumerate([table[:10], table[10:]]):
        write(tmp_path / f"part-{number}", to_bytes(part))
    source = kind(tmp_path / "part-*")
    assert source.classes == ["cat", "dog", "eel"]
    for column in ("label", "size"):
        assert_array_equal(source.column(column), plain.column(column), strict=True)
    assert list(source.column("shard")[9:11]) == [f"{tmp_path}/part-0", f"{tmp_path}/part-1"]
    loader = fl.Loader(source, CROP, batch_size=5, shuffle=True)
    for same in (fl.Loader.from_spec(loader.spec()), pickle.loads(pickle.dumps(loader)), loader):
        assert_same_batches(same, fl.Loader(plain, CROP, batch_size=5, shuffle=True))
    with pytest.raises(fl.ConfigError, match='no field "img"'):
        fl.Loader(source, [fl.DecodeImage(field="img")], batch_size=5)


def test_lists_stay_lists_unless_their_length_is_fixed(tmp_path):
    table = pa.table({"ids": [[1, 2], [3, 4]], "grid": [[[1, 2]], [[3, 4]]], "names": [["a"], []]})
    table = with_features(table, grid={"_type": "Array2D", "shape": [1, 2], "dtype": "int64"})
    source = store(tmp_path, table)
    batch = whole(source)
    assert (type(batch["ids"]), batch["grid"].shape) == (list, (2, 1, 2))
    assert batch["names"] == [["a"], []]
    assert list(source.column("names.length")) == [1, 0]
    assert list(whole(source, [fl.PadBatch("ids")])["ids"].shape) == [2, 2]


@both_formats
def test_images_are_upright_and_declared_boxes_move(tmp_path, form):
    tags = Image.Exif()
    tags[0x0112] = 6
    file = encode(picture(16, 12), "PNG", exif=tags)
    objects = [[], [{"bbox": [1.0, 2, 3, 4], "category": 5, "outline": [[1], [2, 3]]}]]
    table = pa.table({"image": pa.array([{"bytes": file}] * 2, FILE), "objects": objects})
    ops = [
        fl.Declare(boxes="objects.bbox", format="XYWH"),
        fl.DecodeImage(),
        fl.RandomHorizontalFlip(1),
    ]
    with pytest.raises(fl.DataError, match=r'"objects.outline" has lists of different.*columns='):
        whole(store(tmp_path, table, form), ops)
    columns = ["image", "objects.bbox", "objects.category"]
    batch = whole(store(tmp_path, table, form, columns=columns), ops)
    upright = ImageOps.exif_transpose(Image.open(write(tmp_path / "a.png", file)))
    assert_array_equal(batch["image"][0], np.asarray(upright)[:, ::-1])
    assert [boxes.tolist() for boxes in batch["objects.bbox"]] == [[], [[12, 2, 3, 4]]]


@both_formats
def test_audio_as_files_or_as_numbers(tmp_path, form):
    clip = sounds.sound(800)
    files = pa.array([{"bytes": sounds.encode(clip, 8000, "WAV")}], FILE)
    source = store(tmp_path, pa.table({"audio": files}), form)
    assert list(source.column("duration")) == [0.1]
    decoded = whole(source, [fl.DecodeAudio()])["audio"][0]
    numbers = pa.table({"audio": [{"array": decoded, "sampling_rate": 8000}]})
    batch = whole(store(tmp_path, numbers, form, "numbers"), [fl.PadAudio(seconds=0.2)])
    assert_array_equal(batch["audio"][0], np.pad(decoded, (0, 800)))


@every_form
def test_cells_with_a_path_and_no_bytes(tmp_path, form):
    near, far = write(tmp_path / "images/a.bin", b"near"), write(tmp_path / "b.bin", b"far")
    cells = [{"path": "images/a.bin"}, {"bytes": b"own" * 999}, {"path": str(far)}, {"path": "no"}]
    table = pa.table(
        {"file": pa.array(cells, FILE), "all": pa.array([cells[:3]] * 4, pa.list_(FILE))}
    )
    source = store(tmp_path, table, form)
    assert (
        [source[i]["file"] for i in range(3)] == source[0]["all"] == [b"near", b"own" * 999, b"far"]
    )
    with pytest.raises(fl.DataError, match=f"row 3 .*{tmp_path}/no: cannot open"):
        source[3]
    assert store(tmp_path / "other", table, form, root=tmp_path)[0]["file"] == b"near"

    first = fl.Subset(source, [0])
    for content in (b"near", b"changed"):
        near.write_bytes(content)
        with fl.Loader(first, batch_size=1, cache=fl.Cache(memory=0, disk="1MB")) as loader:
            assert next(iter(loader))["file"] == [content]
        assert fl.prepare(first, [], tmp_path / "set", overwrite=True)[0]["file"] == content


@every_form
def test_a_null_is_a_bad_sample(tmp_path, form):
    table = pa.table({"n": [0, None, 2, 3], "ids": [[0], [1], [None], [3]]})
    source = store(tmp_path, table, form)
    assert list(source.column("n")) == [0, None, 2, 3]
    assert (source[1]["n"], source[2]["ids"]) == (None, [None])
    loader = fl.Loader(source, batch_size=4, on_error="replace")
    with pytest.warns(UserWarning, match="row"):
        (batch,) = loader
    assert set(batch["n"]) == {0, 3}
    assert sorted(str(error).partition("; ")[0] for error in loader.errors) == [
        f'{tmp_path}/table, row 1: its "n" is null',
        f'{tmp_path}/table, row 2: its "ids" has a null in a list',
    ]


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        (fl.Parquet, b"", "not a Parquet file: it is empty"),
        (fl.Parquet, b"<html>" * 9, "not a Parquet file: it starts with b'<html>"),
        (fl.Parquet, b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (fl.Parquet, parquet_bytes(photos(2))[:-9], "it is cut off"),
        (fl.Parquet, b"PAR1" + bytes(range(40)) + b"\x20\0\0\0PAR1", "its footer is damaged"),
        (fl.Parquet, arrow_bytes(photos(2)), "use Arrow"),
        (fl.Arrow, b"<html>" * 9, "not an Arrow file"),
        (fl.Arrow, parquet_bytes(photos(2)), "use Parquet"),
        (fl.Arrow, arrow_bytes(photos(2))[:-900], "cut off"),
        (fl.Arrow, arrow_bytes(photos(2))[:-8], "lacks its end marker"),
        (fl.Arrow, arrow_bytes(photos(2)) * 2, "data after its end marker"),
        (fl.Arrow, arrow_bytes(photos(2), footer=True)[:-9], "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, kind, content, cause):
    with pytest.raises(fl.DataError, match=f"^{tmp_path}/bad: .*{cause}"):
        kind(write(tmp_path / "bad", content))


@both_formats
def test_schemas_and_columns_must_fit(tmp_path, form):
    kind, to_bytes = FORMS[form]
    first = write(tmp_path / "first", to_bytes(pa.table({"n": [1], "text": ["a"]})))
    for columns, cause in [
        ({"n": [1]}, 'it lacks "text", which .*first has'),
        ({"n": [1], "text": [2.0]}, 'its "text" is float64, but that of .*first is text'),
        ({"n": [1], "text": ["a"], "more": [1]}, 'it has "more"'),
    ]:
        second = write(tmp_path / "second", to_bytes(pa.table(columns)))
        with pytest.raises(fl.ConfigError, match=f"second: the files' schemas differ: {cause}"):
            kind([first, second])
        assert len(kind([first, second], ["n"])) == 2
    with pytest.raises(fl.ConfigError, match=r'first: it has no column "txt"; did you mean "text"'):
        kind(first, ["txt"])
    reordered = pa.table({"text": pa.array(["b"], pa.large_string()), "n": [2]})
    assert whole(kind([first, write(second, to_bytes(reordered))]))["text"] == ["a", "b"]
    for number, classes in enumerate(["ab", "ba"]):
        write(tmp_path / f"labels-{number}", to_bytes(image_table([b""], [0], classes)))
    with pytest.raises(fl.ConfigError, match=r'labels-1: .*class 0 of its "label" is "b", but'):
        kind(tmp_path / "labels-*")
    with pytest.raises(fl.ConfigError, match="found no rows"):
        store(tmp_path, reordered[:0], form)


@both_formats
def test_units_and_all_class_names_must_agree(tmp_path, form):
    kind, to_bytes = FORMS[form]
    for number, (unit, names) in enumerate([("ms", ["a", "b"]), ("us", ["a", "c"])]):
        label = {"_type": "ClassLabel", "names": names}
        columns = {"time": pa.array([0], pa.timestamp(unit)), "objects": [{"kind": [1]}]}
        table = pa.table(columns | {"fine": [1], "coarse": [0]})
        features = {"fine": label, "coarse": label | {"names": ["x"]}, "objects": {"kind": [label]}}
        write(tmp_path / f"part-{number}", to_bytes(with_features(table, **features)))
    for columns, cause in [
        (["time"], r'"time" is timestamp\[us\], but .* is timestamp\[ms\]'),
        (["objects"], 'class 1 of its "objects.kind" is "c", but .* is "b"; write the files'),
        (["coarse", "fine"], 'class 1 of its "fine"'),
    ]:
        with pytest.raises(fl.ConfigError, match=cause):
            kind(tmp_path / "part-*", columns)
    assert kind(tmp_path / "part-*", ["coarse"]).classes == ["x"]


@pytest.mark.parametrize("streaming", [False, True])
def test_given_classes_number_the_labels_by_name(tmp_path, streaming):
    def labels(pattern, classes):
        source = fl.Parquet(tmp_path / pattern, classes=classes, streaming=streaming)
        assert source.classes == classes
        return np.concatenate([b["label"] for b in fl.Loader(source, batch_size=2)]).tolist()

    for number, names in enumerate([["cat", "dog"], ["dog", "eel"]]):
        label = {"_type": "ClassLabel", "names": names}
        table = with_features(pa.table({"label": [0, 1, -1]}), label=label)
        write(tmp_path / f"part-{number}", parquet_bytes(table))
    write(tmp_path / "text", parquet_bytes(pa.table({"label": ["dog", "cat", "dog"]})))

    assert labels("part-*", ["eel", "dog", "cat"]) == [2, 1, -1, 1, 0, -1]
    assert labels("part-0", ["Katze", "Hund"]) == [0, 1, -1]
    assert labels("text", ["cat", "dog"]) == [1, 0, 1]
    with pytest.raises(fl.ConfigError, match='classes= lacks "cat"'):
        labels("part-0", ["dog"])
    with pytest.raises(fl.DataError, match='"cat" is not among classes='):
        labels("text", ["dog"])


@both_formats
def test_size_is_that_of_the_upright_image(tmp_path, form):
    tags = Image.Exif()
    tags[0x0112] = 6
    table = image_table([encode(picture(16, 24), exif=tags)], [0]).append_column("size", [[7]])
    source = store(tmp_path, table, form)
    decoded = whole(source, [fl.DecodeImage()])["image"][0]
    assert source.column("size").tolist() == [list(decoded.shape[:2])] == [[24, 16]]
    assert source.column("Size").tolist() == [7]
    assert store(tmp_path, table, form, columns=["size"]).column("size").tolist() == [7]
    with pytest.raises(fl.ConfigError, match=r'choose from "size", "label", "Size"'):
        source.column("other")


@pytest.mark.parametrize("form", ["plain", "stream"])
@pytest.mark.parametrize("rows", [20_000, 200_000])
def test_a_state_is_refused_if_the_middle_rows_differ(tmp_path, form, rows):
    numbers = np.arange(rows)
    table = pa.table({"n": numbers.copy()})
    middle = numbers[rows * 4 // 10 : rows * 6 // 10]
    middle[:] = middle[::-1]
    state = fl.Loader(store(tmp_path, table, form), batch_size=4).state_dict()
    fl.Loader(store(tmp_path, table, form, "moved"), batch_size=4).load_state_dict(state)
    other = fl.Loader(store(tmp_path, pa.table({"n": numbers}), form, "other"), batch_size=4)
    with pytest.raises(fl.ConfigError, match="another source"):
        other.load_state_dict(state)


def test_the_fingerprint_covers_a_long_footer_and_no_choice_of_columns(tmp_path):
    def fingerprint(name, first, columns=None):
        table = pa.table({"n": [first, *[1] * 199_999], "m": range(200_000)})
        content = parquet_bytes(table, row_group_size=500, compression="none")
        path = write(tmp_path / name, content)
        return fl.Parquet(path, columns)._native.fingerprint()

    original = fingerprint("a", 2)
    assert (
        original == fl.Parquet(tmp_path / "a")._native.fingerprint() == fingerprint("b", 2, ["m"])
    )
    # Change only a statistic in the middle of the footer.
    content = bytearray((tmp_path / "a").read_bytes())
    content[content.rindex((100_499).to_bytes(8, "little"))] ^= 1
    assert fl.Parquet(write(tmp_path / "c", content))._native.fingerprint() != original


@pytest.mark.parametrize("form", ["snappy", "lz4"])
def test_wide_tables(tmp_path, form):
    members = pa.StructArray.from_arrays(
        [pa.array([i, i]) for i in range(4096)],
        [f"m{i}" for i in range(4096)],
        mask=pa.array([False, True]),
    )
    source = store(tmp_path, pa.table({"s": members, "more": [1, 2]}), form, columns=["s"])
    assert list(source[0].values()) == list(range(4096))
    assert set(source[1].values()) == {None}
    with pytest.raises(fl.ConfigError, match="4097 fields, over the limit of 4096; choose some"):
        type(source)(tmp_path / "table")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_a_large_page_that_fails_its_checksum_gives_no_value(tmp_path, compression):
    table = pa.table({"blob": [random.Random(i).randbytes(200_000) for i in range(100)]})
    content = bytearray(parquet_bytes(table, compression=compression, write_page_checksum=True))
    content[1_100_000:1_100_004] = b"XXXX"
    path = write(tmp_path / "table", content)
    with pytest.raises(fl.DataError, match="fails its checksum"):
        fl.Parquet(path)[5]
    with pytest.raises(fl.DataError, match=r"sample 0: .*fails its checksum"):
        next(iter(fl.Loader(fl.Parquet(path, streaming=True), batch_size=1)))


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
@pytest.mark.parametrize("column", [0, 2])
def test_a_damaged_row_group_has_bad_samples(tmp_path, compression, column):
    table = photos(9)
    content = bytearray(parquet_bytes(table, row_group_size=3, compression=compression))
    chunk = pq.read_metadata(pa.BufferReader(bytes(content))).row_group(1).column(column)
    content[chunk.dictionary_page_offset : chunk.dictionary_page_offset + 8] = b"\xff" * 8
    with pytest.warns(UserWarning, match="damaged has bad samples"):
        source = fl.Parquet(write(tmp_path / "damaged", content))
    for row in range(9):
        if 3 <= row < 6:
            with pytest.raises(fl.DataError, match=f"damaged, row {row}: "):
                source[row]
        else:
            assert source[row]["image"] == table["image"][row]["bytes"].as_py()


@pytest.mark.filterwarnings("ignore::UserWarning")
@every_form
def test_damage_anywhere_gives_one_of_our_errors(tmp_path, form):
    kind, to_bytes = FORMS[form]
    table = photos(3, side=8).append_column("tags", [[["a"], [], ["b", None]]])
    content, rng, refused = to_bytes(table), random.Random(0), 0
    for _ in range(150 * int(os.environ.get("FEEDLINE_TEST_EFFORT", 1))):
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 127, 255, rng.randrange(256)])
        try:
            source = kind(write(tmp_path / "damaged", damaged))
            for row in range(min(len(source), 3)):
                source[row]
        except (fl.DataError, fl.ConfigError):
            refused += 1
    assert refused


@pytest.fixture(scope="module")
def large():
    """It is too large to be kept in memory."""
    rng = random.Random(0)
    return image_table([rng.randbytes(600_000) for _ in range(30)], [0] * 30)


@every_form
def test_a_changed_file_is_noticed(tmp_path, cache, large, form):
    source = store(tmp_path, large, form)
    assert len(copies(cache)) == (form in ("zstd", "gzip", "lz4"))
    (tmp_path / "table").chmod(0o600)
    assert source[29]["image"] == large["image"][29]["bytes"].as_py()
    os.truncate(tmp_path / "table", 1000)
    for copy in copies(cache):
        copy.unlink()
    if form in ("zstd", "gzip", "lz4"):  # The open copy still has the old rows.
        assert source[28]["image"] == large["image"][28]["bytes"].as_py()
    else:
        with pytest.raises(fl.DataError, match="has changed since"):
            source[28]
    assert store(tmp_path, large[1:], form)[0]["image"] == large["image"][1]["bytes"].as_py()


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_a_large_page_is_never_in_memory(tmp_path, compression):
    rng = random.Random(0)
    files = [rng.randbytes(200_000) for _ in range(1000)]
    files[5] = files[1]  # The reader must go back in the dictionary.
    table = image_table(files, [0] * 1000)
    one_page = {"data_page_size": 2**30, "dictionary_pagesize_limit": 2**30}
    pq.write_table(table, tmp_path / "large", compression=compression, **one_page)
    write(tmp_path / "small", parquet_bytes(table[:9], compression=compression))
    program = """
        import feedline as fl
        from helpers import status
        for path in sys.argv[1:]:
            for streaming in (False, True):
                loader = fl.Loader(fl.Parquet(path, streaming=streaming), batch_size=4, threads=2)
                count = sum(len(batch["image"]) for batch in loader)
            print(count, status("VmHWM") // 1000)
    """
    printed = run_python(program, tmp_path / "small", tmp_path / "large")
    few, before, many, after = map(int, printed.split())
    assert (few, many) == (9, 1000)
    assert after - before < 100  # The page has 200 MB.


def test_other_columns_and_claimed_shapes_take_no_memory(tmp_path):
    table = pa.table({"blob": [bytes(200_000)] * 1000, "n": range(1000)})
    write(tmp_path / "packed", arrow_bytes(table, footer=True, compression="zstd"))
    grid = {"_type": "Array2D", "shape": [30_000, 30_000], "dtype": "uint8"}
    table = pa.table({"x": pa.array([[[1]]], pa.list_(pa.list_(pa.uint8())))})
    write(tmp_path / "plain", parquet_bytes(table))
    write(tmp_path / "claims", parquet_bytes(with_features(table, x=grid)))
    program = """
        import feedline as fl
        from helpers import status
        list(fl.Loader(fl.Parquet(sys.argv[1] + "/plain"), batch_size=1))
        before = status("VmHWM")
        assert fl.Arrow(sys.argv[1] + "/packed", ["n"])[7] == {"n": 7}
        list(fl.Loader(fl.Parquet(sys.argv[1] + "/claims"), batch_size=1))
        print((status("VmHWM") - before) // 1000)
    """
    assert int(run_python(program, tmp_path)) < 100


def test_copies_are_made_once_for_each_choice_of_columns(tmp_path, cache, large):
    both = store(tmp_path, large, "zstd")
    images = fl.Parquet(tmp_path / "table", ["image"])
    made = {copy: copy.stat().st_mtime_ns for copy in copies(cache)}
    assert len(made) == 2
    assert fl.Parquet(tmp_path / "table")[3] == both[3] == images[3] | {"label": 0}
    assert {copy: copy.stat().st_mtime_ns for copy in copies(cache)} == made
    for copy in made:
        os.truncate(copy, 10)
    assert both[4]["image"] == images[4]["image"] == large["image"][4]["bytes"].as_py()


def test_pyarrow_is_needed_only_on_first_use(tmp_path):
    program = """
        import feedline as fl, pytest
        assert "pyarrow" not in sys.modules
        sys.modules["pyarrow"] = None
        with pytest.raises(fl.ConfigError, match=r"pip install .feedline\\[arrow\\]"):
            fl.Parquet(sys.argv[1])
    """
    run_python(program, write(tmp_path / "table", parquet_bytes(photos(1))))


@pytest.mark.parametrize("form", ["plain", "zstd", "stream"])
def test_many_files_need_few_descriptors(tmp_path, form):
    kind, to_bytes = FORMS[form]
    content = to_bytes(photos(2))
    for number in range(200):
        write(tmp_path / f"part-{number}", content)
    program = f"""
        import resource, feedline as fl
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        loader = fl.Loader(fl.{kind.__name__}(sys.argv[1]), batch_size=50, shuffle=True, threads=2)
        count = sum(len(batch["image"]) for batch in loader)
        print(count, sys.argv[1][:-2] in open("/proc/self/maps").read())
    """
    assert run_python(program, tmp_path / "part-*") == "400 False\n"


@pytest.mark.usefixtures("isolated")
@pytest.mark.parametrize("form", ["plain", "snappy", "stream", "file"])
def test_a_remote_sample_takes_one_request(tmp_path, serve, form):
    table, site = photos(20), serve(web_site(tmp_path))
    local = store(tmp_path, table, form)
    source = type(local)(f"{site.url}/table")
    assert source._native.fingerprint() == local._native.fingerprint()
    for row in range(20):
        site.requests.clear()
        assert source[row] == local[row]
        (request,) = site.requests
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        assert last - first < 2 * len(local[row]["image"])
    site.requests.clear()
    assert list(type(local)([f"{site.url}/table"]).column("label")) == table["label"].to_pylist()
    assert len(site.requests) == 1


@pytest.mark.usefixtures("isolated")
def test_a_remote_table_names_no_local_file(tmp_path, serve):
    site, own = serve(web_site(tmp_path)), write(tmp_path / "a.bin", b"content")
    cells = [{"path": path} for path in ("a.bin", f"{site.url}/a.bin", str(own), f"file://{own}")]
    write(tmp_path / "t.parquet", parquet_bytes(pa.table({"file": pa.array(cells, FILE)})))
    source = fl.Parquet(f"{site.url}/t.parquet")
    assert source[0] == source[1] == {"file": b"content"}
    for row in (2, 3):
        with pytest.raises(fl.DataError, match=r"names the local file .*root="):
            source[row]
    assert fl.Parquet(f"{site.url}/t.parquet", root=tmp_path)[2] == source[0]


@pytest.mark.usefixtures("isolated")
def test_a_url_in_a_cell_concerns_only_its_row(tmp_path, serve):
    site = serve(web_site(tmp_path))
    write(tmp_path / "a.bin", b"a")
    cells = [{"path": f"{site.url}/a.bin?secret={row}"} for row in range(3)]
    cells.append({"path": f"{site.url}/missing?secret=3"})
    source = store(tmp_path, pa.table({"file": pa.array(cells, FILE)}))
    assert [source[row]["file"] for row in range(3)] == [b"a"] * 3
    assert [request.query for request in site.requests] == [{"secret": f"{n}"} for n in range(3)]
    with pytest.raises(fl.DataError, match="/missing") as caught:
        source[3]
    assert "secret" not in str(caught.value)
    first = fl.Subset(source, [0])
    for content in (b"a", b"changed"):
        write(tmp_path / "a.bin", content)
        with fl.Loader(first, batch_size=1, cache=fl.Cache(memory=0, disk="1MB")) as loader:
            assert next(iter(loader))["file"] == [content]


@pytest.mark.usefixtures("isolated")
def test_a_url_in_a_cell_leaves_the_tables_signed_url(tmp_path, serve):
    site = serve(web_site(tmp_path))
    signed = Reply(302, headers={"location": f"{site.url}/table?signature=0"})
    hub = serve(lambda _: signed)
    write(tmp_path / "a.bin", b"a")
    files = pa.array([{"path": f"{site.url}/a.bin"}] * 5, FILE)
    store(tmp_path, photos(5).append_column("file", files))
    source = fl.Parquet([f"{hub.url}/resolve/main/table.parquet"])
    source[0]
    hub.requests.clear()
    assert [source[row]["file"] for row in range(5)] == [b"a"] * 5
    assert not hub.requests


@pytest.mark.usefixtures("isolated")
def test_another_host_in_a_cell_gets_no_credentials(tmp_path, serve, monkeypatch):
    own, other = serve(web_site(tmp_path)), serve(web_site(tmp_path))
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"Authorization": TOKEN}})
    write(tmp_path / "a.bin", b"a")
    cells = [{"path": f"{site.url}/a.bin"} for site in (own, other)]
    store(tmp_path, pa.table({"file": pa.array(cells, FILE)}))
    source = fl.Parquet([f"{own.url}/table"])
    for row in (0, 1):
        assert source[row] == {"file": b"a"}
        assert source._native.stamp(row) is not None
    assert all(TOKEN in repr(request) for request in own.requests)
    assert other.requests
    assert TOKEN not in repr(other.requests)


@pytest.mark.usefixtures("isolated")
@both_formats
def test_a_stamp_reads_no_image(tmp_path, serve, form):
    cells = [*photos(9)["image"].to_pylist(), {"path": "other.jpg"}]
    site = serve(web_site(tmp_path))
    local = store(tmp_path, pa.table({"image": pa.array(cells, FILE)}), form)
    source = type(local)(f"{site.url}/table")
    site.requests.clear()
    assert len({source._native.stamp(row) for row in range(9)}) == 9
    assert not site.requests


def write_saved(folder, table):
    write(folder / "data-00000-of-00001.arrow", arrow_bytes(table))
    write(folder / "cache-0.arrow", arrow_bytes(table))
    state = {"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}
    write(folder / "state.json", json.dumps(state).encode())
    write(folder / "dataset_info.json", b"{}")


@pytest.mark.usefixtures("isolated")
@pytest.mark.parametrize("is_remote", [False, True])
def test_folders_and_splits(tmp_path, serve, is_remote):
    root = serve(web_site(tmp_path)).url if is_remote else tmp_path
    for split, rows in [("train", 3), ("test", 2)]:
        write_saved(tmp_path / "saved" / split, photos(rows))
        write(tmp_path / f"hub/data/{split}-00000-of-00001.parquet", parquet_bytes(photos(rows)))
    write(tmp_path / "saved/dataset_dict.json", b'{"splits": ["train", "test"]}')
    assert (
        len(fl.Arrow(f"{root}/saved/train/")) == len(fl.Parquet(f"{root}/hub/", split="train")) == 3
    )
    assert [len(fl.Arrow(f"{root}/saved", split=s)) for s in ("test", "train+test", "all")] == [
        2,
        5,
        5,
    ]
    for split in (None, "val"):
        with pytest.raises(fl.ConfigError, match=r"split must be one of \['train', 'test'\]"):
            fl.Arrow(f"{root}/saved/", split=split)
    with pytest.raises(fl.ConfigError, match="open it with Arrow"):
        fl.Parquet(f"{root}/saved/")


@pytest.mark.services
@pytest.mark.usefixtures("isolated")
def test_a_split_on_the_hub(tmp_path, serve, monkeypatch):
    for split, rows in [("train", 3), ("test", 2)]:
        write(tmp_path / f"data/{split}-00000-of-00001.parquet", parquet_bytes(photos(rows)))
    monkeypatch.setenv(
        "HF_ENDPOINT", serve(hugging_face(tmp_path, serve(web_site(tmp_path)).url)).url
    )
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    program = """
        import feedline as fl
        source = fl.Parquet("hf://datasets/us/data", split="train")
        print(len(source), [source[i]["label"] for i in range(3)], source.classes[0])
    """
    assert run_python(program) == "3 [0, 1, 2] cat\n"


def test_paths_lead_to_the_right_source(tmp_path):
    write_saved(tmp_path / "saved", photos(3))
    table = write(tmp_path / "a.parquet", parquet_bytes(photos(3)))
    for path, name in [(table, "Parquet"), (tmp_path / "saved", "Arrow")]:
        with pytest.raises(fl.ConfigError, match=f"a path is not a source; pass {name}"):
            fl.Loader(path, batch_size=1)
        assert "3 checked, 0 bad" in cli("check", path).stdout


def test_the_commands_take_tables(tmp_path):
    files = [encode(picture(20, 20, seed)) for seed in range(4)]
    write(tmp_path / "hub/train.parquet", parquet_bytes(image_table(files, [0] * 4)))
    write(tmp_path / "hub/test.parquet", parquet_bytes(image_table([files[0][:200]], [0])))
    report = cli("check", tmp_path / "hub", code=1).stdout
    assert "5 checked, 1 bad" in report
    assert "test.parquet, row 0" in report
    cli("index", tmp_path / "hub/tr*.parquet")
    cli("preview", tmp_path / "hub/train.parquet", "-o", tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").width > 20
    cut = write(tmp_path / "cut", parquet_bytes(photos(2))[:-9])
    assert f"{cut}: it is cut off" in cli("check", cut, code=1).stderr


@both_formats
def test_columns_serve_the_samplers(tmp_path, form):
    columns = {"label": [0] * 27 + [1] * 3, "ids": [[7] * (1 + i % 9) for i in range(30)]}
    source = store(tmp_path, pa.table(columns), form)
    rows = pa.table(columns).to_pylist()
    buckets = fl.Buckets("ids.length", boundaries=[3, 6])
    for sampler in (fl.Weighted(balance="label"), buckets, fl.Blocks(5)):
        settings = {"ops": [fl.PadBatch("ids")], "batch_size": 4, "sampler": sampler}
        ours, theirs = (fl.Loader(each, **settings) for each in (source, rows))
        spec = json.loads(json.dumps(ours.spec()))
        assert indices(fl.Loader.from_spec(spec)) == indices(ours) == indices(theirs)
