"""A table's cells mean what they say: no row is dropped, and no label is invented or merged."""

import csv
import io
import json
import pickle
import unicodedata

import numpy as np
import pytest
from helpers import write
from numpy.testing import assert_array_equal

import feedline as fl


@pytest.fixture
def table(tmp_path):
    for name in "abcdef012":
        write(tmp_path / f"{name}.jpg", name.encode())

    def make(text, **options):
        content = text if isinstance(text, bytes) else text.encode()
        return fl.FileList(write(tmp_path / "list.csv", content), **options)

    return make


def as_csv(header, cells):
    """A row for each cell, with a path before it."""
    text = io.StringIO()
    csv.writer(text).writerows([header, *(["a.jpg", cell] for cell in cells)])
    return text.getvalue()


def names(files):
    return [files.classes[label] for label in files.column("label")]


@pytest.mark.parametrize("header", ["", "label,path\n"])
@pytest.mark.parametrize("cell", ["#ff0000", "#3", "#", "#tag day"])
def test_a_label_may_start_with_a_hash(table, header, cell):
    files = table(f"{header}{cell},a.jpg\nred,b.jpg\n{cell},c.jpg\nblue,d.jpg\n")
    assert (names(files), files.ignored) == ([cell, "red", cell, "blue"], 0)


@pytest.mark.parametrize("cell", ["#N/A", "#3", '"# 3"'])
def test_any_first_column_may_start_with_a_hash(table, cell):
    rows = f"{cell},a.jpg,1\n# ok,b.jpg,9\n#A note\nok,c.jpg,2\n{cell},gone.jpg,3\n"
    files = table("note,path,label\n" + rows)
    assert (list(files.column("label")), files.ignored) == ([1, 2, 3], 2)
    assert list(table(f"note,id,label\n{cell},a,1\n", suffix=".jpg").column("label")) == [1]


@pytest.mark.parametrize(
    "name",
    [
        *["Unnamed: 0", "index", "row_id", "width", "imageHeight", "Width (px)", "file_size"],
        *["split", "fold", "is_valid", "md5", "source_url", "Date taken", "num_frames"],
        *["img_w", "imgwidth", "sample_no"],
    ],
)
def test_a_column_whose_name_says_otherwise_gives_no_label(table, name):
    for text in (f"path,{name}\na.jpg,0\nb.jpg,1\n", f"{name},path\n0,a.jpg\n1,b.jpg\n"):
        assert list(table(text)) == [{"image": b"a"}, {"image": b"b"}]
        assert list(table(text).column(name)) == [0, 1]
    assert table(text, label_column=name)[1]["label"] == 1


def test_only_row_numbers_leave_another_column_to_be_guessed(table):
    assert table("Unnamed: 0,path,breed\n0,a.jpg,pug\n").classes == ["pug"]
    with pytest.raises(fl.ConfigError, match="cannot tell which column has the labels"):
        table("path,split,speaker_id\na.jpg,train,7\n")


@pytest.mark.parametrize(
    "name",
    [
        "breed",
        "has_cactus",
        "age",
        "class_index",
        "speaker_id",
        "face_shape",
        "covid_test",
        "dress_size",
        "note",
        "sound_source",
        "has_text",
    ],
)
def test_the_only_other_column_is_still_the_label(table, name):
    assert list(table(as_csv(["path", name], [4, 2])).column("label")) == [4, 2]


@pytest.mark.parametrize(
    "cells", [["train", "Val", "train"], range(30), [f"k{n}" for n in range(30)]], ids=range(3)
)
def test_splits_and_ids_under_an_unknown_name_are_ambiguous(table, cells):
    with pytest.raises(fl.ConfigError, match="pass labeled=False, or label_column="):
        table(as_csv(["path", "Spalte"], cells))
    assert len(table(as_csv(["path", "Spalte"], cells), label_column=1)) == len(cells)


@pytest.mark.parametrize("cells", [["1.1", "1.10", "1.2"], ["007", "7", "8"]])
def test_two_spellings_of_a_number_are_not_merged(table, cells):
    assert names(table(as_csv(["path", "class"], cells))) == cells
    text = as_csv(["path", "label"], cells)
    with pytest.raises(fl.ConfigError, match=f'"{cells[0]}" and line 3 has "{cells[1]}".*classes='):
        table(text)
    assert names(table(text, classes=cells)) == cells


@pytest.mark.parametrize("name", ["café", "phở bò"])
def test_one_name_in_two_unicode_forms_is_not_two_classes(table, name):
    decomposed = unicodedata.normalize("NFD", name)
    with pytest.raises(fl.ConfigError, match="accents are encoded in two ways"):
        table(as_csv(["path", "label"], [name, decomposed]))
    assert len(table(as_csv(["path", "label"], [decomposed, "cafe", "thé"])).classes) == 3


def test_a_listed_class_does_not_absorb_another_fraction(table):
    with pytest.raises(fl.ConfigError, match=r'"1\.10", which is none of'):
        table("a.jpg,1.1\nb.jpg,1.10\n", classes=["1.1", "1.2"])


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("zip", ["00417", "93020"]),
        ("serial", ["123456789012345678901", "5"]),
        ("text", ["417", "1e5", "1.50"]),
        ("Raw Transcript", ["12", "13"]),
    ],
)
def test_digits_that_are_text_stay_as_written(table, column, cells):
    text = as_csv(["path", column], cells)
    files = table(text, fields={"x": column})
    assert [sample["x"] for sample in files] == cells
    assert list(table(text, labeled=False).column(column)) == cells


def test_quantities_stay_numbers(table):
    files = table("path,text_length,weight\na.jpg,0,0.50\nb.jpg,10,1\n", labeled=False)
    assert [list(files.column(name)) for name in ("text_length", "weight")] == [[0, 10], [0.5, 1]]


LISTS = [["healthy"], ["rust"], ["scab"], ["rust", "scab"], ["healthy", "scab"]]


@pytest.mark.parametrize("name", ["labels", "disease"])
@pytest.mark.parametrize(
    ("join", "separator"),
    [(" ".join, " "), ("|".join, "|"), ("; ".join, ";"), (",".join, ","), (repr, ",")],
    ids=range(5),
)
def test_several_labels_to_a_sample(table, name, join, separator):
    text = as_csv(["path", name], map(join, LISTS))
    with pytest.raises(fl.ConfigError) as caught:
        table(text)
    assert f'several labels; pass label_separator="{separator}"' in str(caught.value)
    assert len(table(text, label_separator="").classes) == len(LISTS)

    files = table(text + "b.jpg,\n", label_separator=separator)
    assert files.classes == ["healthy", "rust", "scab"]
    expected = np.float32([[name in row for name in files.classes] for row in [*LISTS, []]])
    assert_array_equal(files.column("label"), expected)
    loader = fl.Loader(files, batch_size=6)
    copies = [fl.Loader.from_spec(json.dumps(loader.spec())), pickle.loads(pickle.dumps(loader))]
    for each in (loader, *copies):
        assert_array_equal(each.peek()["label"], expected, strict=True)


def test_tags_that_never_stand_alone_are_lists_too(table):
    cells = ["a b", "a c", "a b c", "a b d", "a c d", "a d"]
    with pytest.raises(fl.ConfigError, match="several labels"):
        table(as_csv(["path", "tags"], cells))


def test_lists_of_class_numbers(table):
    text = as_csv(["path", "target"], ["2 0", "1"])
    with pytest.raises(fl.ConfigError, match="label_separator="):
        table(text)
    assert table(text, label_separator=" ").column("label").tolist() == [[1, 0, 1], [0, 1, 0]]
    assert list(table(text, label_separator=" ", classes=list("wxyz"))[1]["label"]) == [0, 1, 0, 0]
    with pytest.raises(fl.ConfigError, match='line 2 lists the label "-1"'):
        table(as_csv(["path", "target"], ["2 -1"]), label_separator=" ")


@pytest.mark.parametrize(
    "cells",
    [
        ["ski", "mask", "ski mask", "sea lion", "lion", "school bus"],
        [f"{side} {piece}" for side in ("white", "black") for piece in ("king", "queen", "rook")],
        ["tench, Tinca tinca", "goldfish, Carassius auratus", "hen"],
        ["Pepper,_bell___Bacterial_spot", "Pepper,_bell___healthy", "Potato___healthy"],
        ["Paris, France", "Lyon, France", "Bern, Switzerland"],
    ],
    ids=range(5),
)
def test_names_of_several_words_are_one_class(table, cells):
    assert names(table(as_csv(["path", "labels"], cells))) == cells


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_states_the_encoding(table, encoding):
    content = "\ufeffpath\tlabel\r\na.jpg\tchâton\r\nb.jpg\t犬\r\n".encode(encoding)
    assert names(table(content)) == ["châton", "犬"]


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ("0,1\na.jpg,cat\nb.jpg,dog\n", ""),
        (",0,1\n0,a.jpg,cat\n1,b.jpg,dog\n", ""),
        ("0\t1\ncat\ta.jpg\ndog\tb.jpg\n", ""),
        (",0,1\n0,a,cat\n1,b,dog\n", ".jpg"),
    ],
)
def test_the_numbers_that_pandas_writes_for_a_header(table, text, suffix):
    files = table(text, suffix=suffix)
    assert ([sample["image"] for sample in files], names(files)) == ([b"a", b"b"], ["cat", "dog"])


def test_a_first_row_of_ids_is_not_taken_for_that_header(table):
    assert list(table("0,1\n1,0\n2,1\n", suffix=".jpg").column("label")) == [1, 0, 1]


@pytest.mark.parametrize(
    ("row", "size", "message"),
    [
        ("b.jpg,{}", 17_000_000, "line 3 has a cell of over 16777216 bytes"),
        ('b.jpg,"{}"', 17_000_000, "line 3 has a cell of over 16777216 bytes"),
        ("{}.jpg,1", 100_000, "line 3 has a path of 200004 bytes"),
        ("b.jpg,{}", 100_000, "line 3 has the label"),
        ("b.jpg,1,{}", 100_000, "line 3 has 3 cells"),
    ],
    ids=range(5),
)
def test_a_huge_cell_is_refused_in_a_short_message(table, row, size, message):
    cell = "x" * size if size > 1_000_000 else "é" * size
    with pytest.raises(fl.ConfigError, match=message) as caught:
        table(f"path,label\na.jpg,0\n{row.format(cell)}\n", delimiter=",")
    assert len(str(caught.value)) < 1000


def test_python_lists_keep_their_quoted_names_whole(table):
    text = as_csv(["path", "labels"], [["tench, Tinca tinca", "cat"], ["cat"]])
    assert table(text, label_separator=",").classes == ["cat", "tench, Tinca tinca"]
    with pytest.raises(fl.ConfigError, match="a flag for each class"):
        table(as_csv(["path", "labels"], [[0, 1, 0]]), label_separator=",")


def test_fractions_are_classes_or_quantities_in_every_split(table):
    assert names(table(as_csv(["path", "class"], ["1.10", "1.2"]))) == ["1.10", "1.2"]
    assert list(table(as_csv(["path", "score"], ["0.5", "0.50"])).column("label")) == [0.5, 0.5]


def test_a_comment_may_mention_a_file(table):
    assert list(table("#see b.jpg\na.jpg 0\nb.jpg 1\n").column("label")) == [0, 1]
