"""`FileList` on JSON Lines, against Python's json and Hugging Face's folder datasets."""

import bz2
import gzip
import json
import lzma
import math
import pickle
import random
import shutil

import numpy as np
import pytest
import sounds
from helpers import AUGMENT, assert_same_batches, cli, encode, picture, run_python, write
from numpy.testing import assert_array_equal
from PIL import Image
from remote_servers import web_site

import feedline as fl

JPEGS = {name: encode(picture(12, 16, i)) for i, name in enumerate(["a.jpg", "sub/b é.jpg"])}
A, B = JPEGS
ROWS = [
    {"file_name": A, "text": ' A "cat",\nasleep \U0001f408\u2028', "score": 0.5, "label": "cat"},
    {"file_name": B, "text": "NaN", "score": 2, "label": "bird"},
]


def lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


@pytest.fixture
def table(tmp_path):
    """Writes rows, text or bytes as a table beside the two JPEGs, and returns its path."""
    for name, content in JPEGS.items():
        write(tmp_path / "data" / name, content)

    def make(content, name="metadata.jsonl"):
        text = lines(content) if isinstance(content, list) else content
        return write(tmp_path / "data" / name, text.encode() if isinstance(text, str) else text)

    return make


def plain(source):
    return [
        {key: value.tolist() if hasattr(value, "tolist") else value for key, value in row.items()}
        for row in source
    ]


def with_values(*values, key="x"):
    """Returns a row for each value. With `...`, the row lacks the key."""
    return [{"file_name": A} | ({} if value is ... else {key: value}) for value in values]


TEXT = lines(ROWS, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.jsonl", lines(ROWS)),
        ("manifest.json", TEXT.rstrip()),
        ("list.txt", lines(ROWS, separators=(",", ":"), sort_keys=True)),
        ("a.ndjson", "\ufeff\r\n" + TEXT.replace("\n", " \r\n\r\n")),
        ("a.jsonl", TEXT.replace("\n", "\r")),
        ("a.jsonl", "".join("\ufeff" + lines([row]) for row in ROWS)),  # Files that were joined.
        ("a.jsonl", TEXT.replace("sub/", "sub\\\\")),
        ("a.jsonl", TEXT.encode("utf-16")),
        ("a.jsonl.gz", gzip.compress(TEXT.encode())),
        ("a.jsonl.gz", b"".join(gzip.compress(lines([row]).encode()) for row in ROWS)),
        ("a.jsonl.gz", gzip.compress(TEXT.encode("utf-16"))),
        ("a.jsonl.bz2", bz2.compress(TEXT.encode())),
        ("a.jsonl.xz", lzma.compress(TEXT.encode())),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_table_as_people_save_it(table, name, content):
    source = fl.FileList(table(content, name))
    assert source.classes == ["bird", "cat"]
    assert plain(source) == [
        {"image": JPEGS[row["file_name"]], "label": label, "text": row["text"], "score": score}
        for row, label, score in zip(ROWS, [1, 0], [0.5, 2.0], strict=True)
    ]


def test_comments_are_counted_as_ignored(table):
    source = fl.FileList(table(f"# Exported today\n{TEXT} // {lines(ROWS[:1])}"))
    assert (len(source), source.ignored) == (2, 2)


def test_lines_may_cross_the_pieces_of_a_compressed_table(table):
    rng = random.Random(0)
    texts = ["é" * rng.choice([0, 1, 30, 70_000]) for _ in range(200)]
    content = lines(with_values(*texts), ensure_ascii=False).replace("\n", "\r\n").encode()
    assert fl.FileList(table(gzip.compress(content))).column("x").tolist() == texts
    with pytest.raises(fl.ConfigError, match="line 201 is no JSON object"):
        fl.FileList(table(gzip.compress(content + b"{")))


def test_a_csv_may_be_compressed_or_start_with_a_brace(table, tmp_path):
    write(tmp_path / "data/{1B}.jpg", JPEGS[A])
    for content in (b"{1B}.jpg,3\n", gzip.compress(b"{1B}.jpg,3\n")):
        assert list(fl.FileList(table(content, "a.csv"))) == [{"image": JPEGS[A], "label": 3}]


def random_key(rng, depth=0):
    """Returns a function that draws the values of one key."""
    single = rng.choice(
        [
            lambda: rng.random() < 0.5,
            lambda: rng.randint(-(2**63), 2**63 - 1) >> rng.randrange(64),
            lambda: rng.choice([rng.gauss(0, 1) * 10 ** rng.randint(-30, 30), rng.randrange(9)]),
            lambda: "".join(rng.choices('a \\"\t\0é\U0001f408', k=rng.randrange(5))),
        ]
    )
    record = {name: random_key(rng, 2) for name in "uv"} if depth < 2 else {}
    forms = [single, lambda: [single() for _ in range(rng.randrange(4))]]
    if depth < 2:
        inner = {name: random_key(rng, depth + 1) for name in "pq"}
        forms += [
            lambda: [[rng.random() for _ in range(3)] for _ in range(rng.randrange(3))],
            lambda: {name: inner[name]() for name in rng.sample("pq", 2)},
            lambda: [{name: draw() for name, draw in record.items()} for _ in range(2)],
        ]
    return single if depth == 2 else rng.choice(forms)


def flattened(name, value):
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {key: [item[key] for item in value] for key in value[0]}
    if not isinstance(value, dict):
        return {name: value}
    parts = [flattened(f"{name}.{key}".lstrip("."), inner) for key, inner in value.items()]
    return {key: inner for part in parts for key, inner in part.items()}


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_equal_pythons_reading(table, seed):
    rng = random.Random(seed)
    keys = {f"k{i}": random_key(rng) for i in range(8)}
    rows = [{"path": A} | {key: draw() for key, draw in keys.items()} for _ in range(30)]
    path = table(lines(rows, ensure_ascii=seed % 2 == 0))
    expected = [flattened("", json.loads(line)) for line in path.read_bytes().splitlines()]
    for row in expected:
        row["image"] = JPEGS[row.pop("path")]
    source = fl.FileList(path)
    assert plain(source) == expected
    (batch,) = fl.Loader(source, batch_size=30)
    for key in expected[0].keys() - {"image"}:
        values = [value.tolist() if hasattr(value, "tolist") else value for value in batch[key]]
        assert values == [row[key] for row in expected]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, -2], "int64"),
        ([1, 2.5], "float64"),
        ([True, False], "bool"),
        ([1, 2**64 - 1], "uint64"),
    ],
)
def test_a_key_has_one_type_in_all_rows(table, values, dtype):
    source = fl.FileList(table(with_values(*values)))
    for batch, value in zip(fl.Loader(source, batch_size=1), values, strict=True):
        assert_array_equal(batch["x"], np.array([value], dtype), strict=True)


def test_missing_values(table):
    with pytest.warns(UserWarning, match='"x" on line 2'):
        numbers = fl.FileList(table(with_values(1, ..., None, math.nan)))
    assert_array_equal(numbers.column("x"), [1, math.nan, math.nan, math.nan])
    with pytest.warns(UserWarning, match='"x" on line 1'):
        assert fl.FileList(table(with_values(None, "a"))).column("x").tolist() == ["", "a"]
    boxes = fl.FileList(table(with_values([], ..., [[1, 2, 3, 4]], None)))
    assert [row["x"].shape for row in boxes] == [(0, 4), (0, 4), (1, 4), (0, 4)]
    assert boxes.column("x.length").tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "values",
    [
        [[[1, 2]], [[1], [2, 3]]],
        [[1, "a"], None],
        [[["a"], ["b"]], []],
        [[[1], None], [[2]]],
        [2**60 + 1, None],
        [2**64 - 1, -1],
    ],
)
def test_what_fits_no_array_is_kept_as_json(table, values):
    with pytest.warns(UserWarning, match='"x" makes no array, so its field is JSON text: line'):
        source = fl.FileList(table(with_values(*values)))
    assert [json.loads(row["x"]) for row in source] == values


def test_fields_choose_and_rename_keys(table):
    rows = [{"file_name": A, "index": 7, "meta": {"a": 1, "b": "c"}, "odd": v} for v in (1, "1")]

    def first(fields):
        source = pickle.loads(pickle.dumps(fl.FileList(table(rows), fields=fields)))
        return {key: value for key, value in plain(source)[0].items() if key != "image"}

    assert first([]) == {}
    assert first(["index", "meta"]) == {"source_index": 7, "meta.a": 1, "meta.b": "c"}
    assert first({"name": "file_name", "b": "meta.b"}) == {"name": A, "b": "c"}
    assert fl.FileList(table(rows), fields=[]).column("meta.a").tolist() == [1, 1]


@pytest.mark.parametrize(
    ("row", "options", "others"),
    [
        ({"image": A, "id": "x"}, {}, {"id": "x"}),
        ({"photo": {"where": A}}, {}, {}),
        ({"id": "a"}, {"suffix": ".jpg"}, {}),
        ({"path": A, "old_file_name": "c.jpg"}, {}, {"old_file_name": "c.jpg"}),
        ({"image_file_name": A, "origin": "c.jpg"}, {}, {"origin": "c.jpg"}),
        ({"left": "c.jpg", "right": A}, {"path_column": "right"}, {"left": "c.jpg"}),
        ({"path": A, "offset": 5, "duration": "long"}, {}, {"offset": 5, "duration": "long"}),
    ],
)
def test_the_key_with_the_paths(table, row, options, others):
    assert plain(fl.FileList(table([row]), **options)) == [{"image": JPEGS[A]} | others]


@pytest.mark.parametrize(
    ("key", "values", "options", "labels"),
    [
        ("label", [3, 1], {}, [3, 1]),
        ("label", [1.125, 2], {}, [1.125, 2]),
        ("label", [True, False], {}, [1, 0]),
        ("label", ["b", "a"], {"classes": ["b", "c", "a"]}, [0, 2]),
        ("label", ["b", "a"], {"labeled": False}, ["b", "a"]),
        ("label", [[1, 2], []], {}, [[1, 2], []]),
        ("category", ["b", "a"], {}, [1, 0]),
        ("tags", [["b", "a, c"], []], {"label_column": "tags"}, [[1, 1], [0, 0]]),
        ("label", ["12", "3"], {}, [12, 3]),
        ("target", ["tabby cat", "dog"], {}, [1, 0]),
        ("target", ["Yes, I do.", "No."], {"label_column": "target"}, [1, 0]),
        ("label", [[0, 1], [1]], {"label_column": "label"}, [[1, 1], [0, 1]]),
        ("label", [[0, 1]], {"label_column": "label", "classes": list("abc")}, [[1, 1, 0]]),
        ("labels", ["a b", "b"], {"label_separator": " "}, [[1, 1], [0, 1]]),
    ],
)
def test_labels(table, key, values, options, labels):
    source = fl.FileList(table(with_values(*values, key=key)), **options)
    assert [row["label"] for row in plain(source)] == labels


def test_a_string_of_digits_keeps_its_zeros(table):
    source = fl.FileList(table(with_values("00123", "45", "00123", key="label")))
    assert [source.classes[row["label"]] for row in source] == ["00123", "45", "00123"]


@pytest.mark.parametrize("flags", [[[0, 1], [1, 0]], [[0.0, 1.0]], [[0, 1, 0], [1, 0, 0]]])
def test_one_hot_labels_are_no_lists_of_classes(table, flags):
    text = "path,label\n" + "".join(f'{A},"{row}"\n' for row in flags)
    for path in (table(with_values(*flags, key="label")), table(text, "a.csv")):
        with pytest.raises(fl.ConfigError, match="a flag for each class"):
            fl.FileList(path, label_column="label", label_separator=",")


def test_a_target_of_sentences_is_text(table):
    texts = ["Guten Morgen.", "eine Katze auf der Matte", "Ja"]
    source = fl.FileList(table(with_values(*texts, key="target")))
    assert list(source) == [{"image": JPEGS[A], "target": text} for text in texts]


def test_annotations_have_one_type_in_all_tables(table):
    def row(boxes):
        labels = [3] * len(boxes)
        return {"file_name": A, "boxes": boxes, "labels": labels} | {
            "keypoints": [box[:2] for box in boxes],
            "objects": {"bbox": boxes, "category": labels},
        }

    tables = [[], [[1, 2, 5, 6]], [[1.5, 2, 5, 6]]]
    sources = [fl.FileList(table([row(boxes)], f"{i}.jsonl")) for i, boxes in enumerate(tables)]
    ops = [fl.Drop(["objects.bbox"]), fl.DecodeImage(), fl.RandomHorizontalFlip(1)]
    (batch,) = fl.Loader(fl.Concat(sources), ops, batch_size=3)
    assert [each.tolist() for each in batch["boxes"]] == [[], [[11, 2, 15, 6]], [[11, 2, 14.5, 6]]]
    for key, shape, dtype in [("objects.bbox", (0, 4), "float64"), ("labels", (0,), "int64")]:
        assert_array_equal(sources[0][0][key], np.empty(shape, dtype), strict=True)


@pytest.mark.parametrize(
    "unused",
    [
        {str(i): 0 for i in range(5000)},
        {"k" * 2000: 0},
        [{str(i): 0} for i in range(1000)],
        json.loads("[" * 20 + "]" * 20),
        math.inf,
        10**30,
    ],
    ids=["map", "long key", "objects", "depth", "infinity", "long integer"],
)
def test_a_key_that_is_no_field_refuses_no_table(table, unused):
    rows = [{"path": A, "unused": unused, "in": {"text": text}, "weight": 2} for text in "ab"]
    source = fl.FileList(table(rows), fields=["in.text"])
    assert list(source) == [{"image": JPEGS[A], "in.text": text} for text in "ab"]
    assert source.column("weight").tolist() == [2, 2]


def test_what_python_writes_beyond_json(table):
    text = '\ud83d, \U0001f408\ude00 \\ud83d "Infinity" NaN \ud83d'
    row = {"path": A, "text": text, "x": [math.inf, -math.inf, 2**64 - 1], "id": 10**30}
    (sample,) = plain(fl.FileList(table([row])))
    mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert (sample["text"], sample["id"]) == (mended, str(10**30))
    assert sample["x"] == [math.inf, -math.inf, 2.0**64]


def test_many_keys_in_any_order(table):
    rng = random.Random(0)
    rows = [{f"k{i}": rng.random() for i in rng.sample(range(3000), 3000)} for _ in range(3)]
    source = fl.FileList(table([row | {"path": A} for row in rows]))
    assert plain(source) == [row | {"image": JPEGS[A]} for row in rows]


def test_no_fields_is_the_default_in_the_spec_of_a_csv(table):
    path = table(f"{A},1\n", "a.csv")
    specs = [fl.Loader(fl.FileList(path, fields=f), batch_size=1).spec() for f in (None, [])]
    assert specs[0] == specs[1]


@pytest.mark.parametrize("numbers", [int, float])
def test_boxes_move_with_the_image(table, numbers):
    rows = [
        {"file_name": A, "boxes": [list(map(numbers, [1, 2, 5, 6]))], "labels": [4]},
        {"file_name": B, "boxes": [], "labels": []},
    ]
    ops = [fl.DecodeImage(), fl.RandomHorizontalFlip(1), fl.SanitizeBoundingBoxes()]
    (batch,) = fl.Loader(fl.FileList(table(rows)), ops, batch_size=2)
    assert [boxes.tolist() for boxes in batch["boxes"]] == [[[11, 2, 15, 6]], []]
    assert [labels.tolist() for labels in batch["labels"]] == [[4], []]


GOOD = lines([{"file_name": A}])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "lists no files"),
        (GOOD + '{"file_name": "a.j', "line 2 is no JSON object.*cut off"),
        (GOOD + "\n" + GOOD.strip() + ",\n", "line 3 .*ends with a comma"),
        (str({"file_name": A}), "line 1 .*double quotes"),
        ('{"file_name": "sub\\x.jpg"}', "line 1 .*write / for"),
        ('{"file_name": "a.jpg", "x": 1e999}', "line 1 .*too large for a float64"),
        (with_values(math.inf, key="label"), "line 1 has Infinity for a label"),
        (GOOD.encode("utf-16-le"), "line 1 is not utf-8 text; save it as JSON Lines"),
        (with_values(None, B, key="mask_file_name"), 'line 1 has no "mask_file_name"'),
        (with_values(..., B, key="mask_file_name"), 'line 1 has no "mask_file_name"'),
        (with_values(B, None, key="mask_file_name"), 'line 2 has no "mask_file_name"'),
        (with_values(*"abcdefghijklmnopqrst", key="target"), "a value of its own for each row"),
        ("```json\n" + GOOD, "line 1 is no JSON object: ```json"),
        (json.dumps(ROWS), "one JSON object on each line"),
        (json.dumps(ROWS[0], indent=2), "one JSON object on each line"),
        ([{"images": [], "annotations": []}], "use Coco"),
        ('{"file_name": "é.jpg"}'.encode("cp1252"), "line 1 is not UTF-8.*encoding="),
        (gzip.compress(GOOD.encode() * 99)[:-12], "cut off|truncated"),
        (GOOD + "{}", 'line 2 has no "file_name"'),
        ([{"file_name": [A]}], 'for "file_name", which must be a string'),
        ([{"file_name": "a\0.jpg"}], "null byte"),
        ([{"file_name": "c.jpg"}], "its files are not there.*root="),
        ([{"file_name": A, "mask_file_name": "c.png"}], '"mask_file_name" are not there'),
        ([{"file_names": [A, B]}], "Lists of files are not read"),
        ([{"left": A, "right": B}], "pass path_column=.*left"),
        ([{"file_name": A, "image": 1}], 'the field "image" is taken'),
        ('{"file_name": "a.jpg", "x": 1, "x": 2}', 'the key "x" twice'),
        (with_values(1, "a"), 'line 2 has a string for "x", but line 1 has a number'),
        (with_values([1], 1), 'line 2 has a number for "x", but line 1 has a list of numbers'),
        (with_values("a", ..., key="label"), 'line 2 has no "label"'),
        (with_values(None, "a", key="label"), 'line 1 has no "label"'),
        (with_values({str(i): 0 for i in range(5000)}), "only 4096 different keys"),
        (with_values([{str(i): 0} for i in range(1000)]), "too many objects whose keys differ"),
        (with_values(json.loads("[" * 20 + "]" * 20)), "over 16 lists"),
        (gzip.compress(b'{"file_name": "' + b"a" * 2**25), "line 1 has over 16777216 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" not in value else "",
)
def test_a_bad_table_is_explained(table, content, message):
    with pytest.raises(fl.ConfigError, match=rf"FileList \S+metadata\.jsonl: .*({message})"):
        fl.FileList(table(content))


def test_a_missing_second_file_is_named(table):
    rows = [{"file_name": A, "mask_file_name": name} for name in (B, "c.png")]
    with pytest.raises(fl.DataError, match=r"a\.jpg and /\S+/c\.png"):
        fl.FileList(table(rows))[1]


def turned(pixels, orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return encode(pixels, "PNG", exif=tags)


@pytest.mark.parametrize("order", [1, -1])
def test_an_image_beside_audio_is_turned_in_any_order_of_keys(table, tmp_path, order):
    write(tmp_path / "data/c.png", turned(picture(6, 9), 6))
    write(tmp_path / "data/c.wav", sounds.encode(sounds.sound(900)))
    row = dict([("audio_file_name", "c.wav"), ("image_file_name", "c.png")][::order])
    (batch,) = fl.Loader(fl.FileList(table([row])), [fl.DecodeImage()], batch_size=1)
    assert_array_equal(batch["image"][0], np.rot90(picture(6, 9), -1))


def load_folder(hf, kind, root):
    return hf.load_dataset(kind, data_dir=str(root), split="train", cache_dir=root.parent / "hf")


@pytest.mark.frameworks
@pytest.mark.parametrize(
    "files",
    [
        {"file_name": "image"},
        {"file_name": "image", "edited_file_name": "edited"},
        {"input_file_name": "input", "output_file_name": "output"},
    ],
)
def test_it_equals_hugging_faces_imagefolder(hf, table, tmp_path, files):
    rows = [
        {key: f"{field}/{i}.png" for key, field in files.items()}
        | {"text": f"photo {i} é", "label": i % 3, "score": i / 2, "tags": ["a", "b"][: i % 3]}
        | {"objects": {"bbox": [[1.5, 2, 3, i]] * (i % 3), "categories": [i] * (i % 3)}}
        for i in reversed(range(8))
    ]
    for i, row in enumerate(rows):
        for n, key in enumerate(files):
            write(tmp_path / "data" / row[key], turned(picture(6, 9, 8 * n + i), i + 1))
    ours = fl.FileList(table(rows))
    theirs = load_folder(hf, "imagefolder", tmp_path / "data")
    (batch,) = fl.Loader(ours, [fl.DecodeImage(field=f) for f in files.values()], batch_size=8)
    assert len(theirs) == len(ours)
    for i, item in enumerate(theirs.flatten()):
        assert item.keys() == batch.keys() - {"index"}
        for key, value in item.items():
            assert np.asarray(batch[key][i]).tolist() == np.asarray(value).tolist()


@pytest.mark.frameworks
def test_metadata_csv_equals_hugging_faces(hf, table, tmp_path):
    write(tmp_path / "data/c.png", turned(picture(6, 9), 6))
    text = f'file_name,text,score\nc.png,"A ""cat"",\nasleep",1\n{B},12,2.5\n'
    ours = fl.FileList(table(text, "metadata.csv"), fields=["text", "score"])
    (batch,) = fl.Loader(ours, [fl.DecodeImage(exif=True)], batch_size=2)
    theirs = load_folder(hf, "imagefolder", tmp_path / "data")
    for key in theirs.column_names:
        for value, item in zip(batch[key], theirs, strict=True):
            assert_array_equal(value, np.asarray(item[key]))


@pytest.mark.frameworks
def test_it_equals_hugging_faces_audiofolder(hf, tmp_path, monkeypatch):
    # The original imports torchcodec, even to store only a path.
    monkeypatch.setattr(hf.Audio, "encode_example", lambda _, path: {"bytes": None, "path": path})
    rows = [{"file_name": f"{i}.flac", "text": f"clip {i}", "duration": 0.01} for i in range(3)]
    for i, row in enumerate(rows):
        write(tmp_path / "data" / row["file_name"], sounds.encode(sounds.sound(900, seed=i)))
    ours = fl.FileList(write(tmp_path / "data/metadata.jsonl", lines(rows).encode()))
    features = {"audio": hf.Audio(decode=False), "text": hf.Value("string")}
    theirs = hf.load_dataset(
        "audiofolder",
        data_dir=str(tmp_path / "data"),
        split="train",
        cache_dir=tmp_path / "hf",
        features=hf.Features(features | {"duration": hf.Value("float64")}),
    )
    for row, item in zip(ours, theirs, strict=True):
        assert row == item | {"audio": (tmp_path / item["audio"]["path"]).read_bytes()}


def test_a_folder_source_points_to_the_metadata(table, tmp_path):
    table(ROWS)
    with pytest.warns(UserWarning, match=r'use FileList\("\S+/data/metadata\.jsonl"\)'):
        assert len(fl.ImageFolder(tmp_path / "data", labeled=False)) == 2


def test_keys_serve_the_samplers(table):
    rows = [{"path": A, "weight": i % 2, "tokens": [1] * (1 + 50 * (i % 2))} for i in range(40)]
    source = fl.FileList(table(rows), fields=[])
    (batch,) = fl.Loader(source, batch_size=40, sampler=fl.Weighted("weight"))
    assert set(batch["index"] % 2) == {1}
    sampler = fl.Buckets(by="tokens.length", boundaries=[10])
    batches = list(fl.Loader(source, batch_size=10, sampler=sampler))
    assert sorted(tuple(set(batch["index"] % 2)) for batch in batches) == [(0,), (0,), (1,), (1,)]


def test_a_spec_and_a_state_work_after_a_move_and_by_url(table, tmp_path, serve, isolated):
    path = table(ROWS * 4)
    loader = fl.Loader(fl.FileList(path), AUGMENT, batch_size=2, shuffle=True)
    expected = list(fl.Loader.from_spec(json.dumps(loader.spec())))
    batches = iter(loader)
    next(batches)
    shutil.copytree(path.parent, tmp_path / "moved")
    url = serve(web_site(tmp_path)).url
    for place in (tmp_path / "moved/metadata.jsonl", f"{url}/moved/metadata.jsonl"):
        resumed = loader.replace(source=fl.FileList(place))
        resumed.load_state_dict(loader.state_dict())
        assert_same_batches(resumed, expected[1:])


EDITS = {
    "text": lambda row, root: row.update(text="new"),
    "number": lambda row, root: row.update(score=9.5),
    "shape": lambda row, root: row.update(grid=[[1], [2]]),
    "strings": lambda row, root: row.update(tags=["a", "bc"]),
    "second file": lambda row, root: write(root / row["mask_file_name"], JPEGS[A] + b" "),
}


@pytest.mark.parametrize("edit", EDITS)
def test_caches_and_prepared_sets_notice_an_edit(table, tmp_path, edit):
    fields = {"text": "old", "score": 0.5, "grid": [[1, 2]], "tags": ["ab", "c"]}
    rows = [{"file_name": A, "mask_file_name": f"{i}.jpg"} | fields for i in range(40)]
    for row in rows:
        write(tmp_path / "data" / row["mask_file_name"], JPEGS[B])
    path = table(rows)

    def read_through_cache():
        with fl.Loader(fl.FileList(path), batch_size=8, cache=fl.Cache(disk="1GB")) as loader:
            assert_same_batches(loader, loader.replace(cache=None))
            return loader.stats()["cache_hits"]

    read_through_cache()
    assert plain(fl.prepare(fl.FileList(path), [], tmp_path / "set")) == plain(fl.FileList(path))
    EDITS[edit](rows[3], tmp_path / "data")
    if edit != "second file":
        table(rows)
    assert read_through_cache() == 39
    with pytest.raises(fl.ConfigError, match=r"/3\.jpg differs"):
        fl.prepare(fl.FileList(path), [], tmp_path / "set")


@pytest.mark.parametrize("name", ["metadata.jsonl", "manifest.json", "a.jsonl.gz", "a.jsonl.xz"])
def test_the_command_checks_a_table(table, tmp_path, name):
    write(tmp_path / "data/bad.jpg", b"no image")
    content = lines([*ROWS, ROWS[0] | {"file_name": "bad.jpg"}]).encode()
    pack = {"gz": gzip.compress, "xz": lzma.compress}.get(name[-2:], bytes)
    assert "bad.jpg" in cli("check", table(pack(content), name), code=1).stdout


def test_a_row_takes_less_memory_than_its_line(table):
    row = {"file_name": A, "text": "A cat on a mat", "objects": {"bbox": [[1, 2, 30, 40]]}, "n": 1}
    content = lines([row]).encode() * 300_000
    program = """
        import feedline as fl
        from helpers import status
        before = status("VmRSS")
        source = fl.FileList(sys.argv[1])
        print(len(source), status("VmRSS") - before)
    """
    count, kilobytes = map(int, run_python(program, table(content)).split())
    assert count == 300_000
    assert kilobytes * 1024 < len(content)
