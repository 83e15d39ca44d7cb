"""Parquet and Arrow give what pyarrow reads."""

import datetime
import decimal
import json
import pickle
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sounds
from helpers import TESTS, assert_same_batches, encode, indices, picture, write
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from table_files import (
    CROP,
    FILE,
    FORMS,
    arrow_bytes,
    assert_equals_table,
    both_formats,
    every_form,
    image_table,
    parquet_bytes,
    photos,
    store,
    whole,
    with_features,
)

import feedline as fl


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
