import json
import os
import pickle
import shutil

import numpy as np
import pytest
from helpers import AUGMENT, encode, picture, samples, write
from numpy.testing import assert_array_equal

import feedline as fl

JPEG = encode(picture(6, 9))
PATHS = ["a.jpg", "sub/b é.PNG"]


@pytest.fixture
def source(tmp_path):
    for name in [*PATHS, 'c, "d";e.jpg', "plain"]:
        write(tmp_path / name, JPEG)

    def make(text, *arguments, **options):
        content = text if isinstance(text, bytes) else text.encode()
        return fl.FileList(write(tmp_path / "list.csv", content), *arguments, **options)

    return make


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg 3\nsub/b é.PNG 10\n",
        "  a.jpg \t 3\r\n\r\n./sub/b é.PNG\t10",
        "# From train.txt\npath label\na.jpg 3\nsub/b é.PNG 10\n# The end",
        "My photos\na.jpg 3\nsub/b é.PNG 10\n",
        "a.jpg,3\nsub/b é.PNG,10\n",
        "3\ta.jpg\r10\tsub/b é.PNG\r",
        "\ufeffPATH;Label\r\na.jpg;3\r\n;\r\nsub\\b é.PNG;10\r\n",
        'sep=;\n"Class ID";"File Name"\n"3";"a.jpg"\n"10";"sub/b é.PNG"\n',
        "Photos, from all.csv,,\nName,Ann,\n,,\nfile,label,\na.jpg, 3,\nsub/b é.PNG\xa0,+10,\n",
        ",image,target\n0,a.jpg,3.0\n1,sub/b é.PNG,1e1\n",
        'id|path|note|label\n1|a.jpg|"two\nlines"|03\nid|path|note|label\n2|sub/b é.PNG||10\n',
        "list.csv\n# path,label\n#a.jpg,1\na.jpg,3\n# a.jpg,bird\nsub/b é.PNG,10\n",
        "# Not a.jpg,b.jpg\nid,path,label\n1,a.jpg,3\n# 2,a.jpg,4\n3,sub/b é.PNG,10\n",
        "Datei;Klasse\na.jpg;3\nsub/b é.PNG;10\n",
        "mask,image,y\nm.png,a.jpg,3\nn.png,sub/b é.PNG,10\n",
    ],
)
def test_a_table_as_people_save_it(source, tmp_path, text):
    files = source(text)
    assert [os.path.relpath(path, tmp_path) for path in files.column("path")] == PATHS
    assert (list(files), files.classes) == ([{"image": JPEG, "label": n} for n in (3, 10)], [])


def test_delimiters_within_names(source):
    assert source('"c, ""d"";e.jpg",1\n')[0] == source('c, "d";e.jpg 1\n')[0]


def test_names_become_sorted_classes_unless_classes_are_given(source):
    text = "file,breed\na.jpg,tabby cat\na.jpg,beagle\n"
    assert (source(text).classes, source(text)[0]["label"]) == (["beagle", "tabby cat"], 1)
    assert list(source(text, classes=["x", "tabby cat", "beagle"]).column("label")) == [1, 2]
    assert source("a.jpg 1", classes=["cat", "dog"]).class_to_idx["dog"] == 1
    assert list(source("a.jpg 747\na.jpg A320", classes=["A320", "747"]).column("label")) == [1, 0]
    assert source("a.jpg,tabby cat\na.jpg,tabby\xa0cat").classes == ["tabby cat"]
    with pytest.warns(UserWarning, match='"A" on line 2 and "a" are different classes'):
        source("a.jpg,a\na.jpg,A")


@pytest.mark.parametrize("other", ["Tabby Cat", "tabby_cat", "tabby cat."])
def test_a_class_typed_in_two_ways_is_refused_unless_both_are_listed(source, other):
    text = f"a.jpg,tabby cat\na.jpg,{other}"
    with pytest.raises(fl.ConfigError, match=r"look like one class.*classes="):
        source(text)
    assert list(source(text, classes=["tabby cat", other]).column("label")) == [0, 1]


def test_a_label_like_a_columns_name_makes_no_header(source):
    assert list(source("a,X\na,Y\na,Z\n", suffix=".jpg").column("label")) == [0, 1, 2]
    assert len(source("path,label\nplain,cat\na.jpg,dog\n")) == 2


def test_a_row_is_no_comment_if_its_file_is_there(source, tmp_path):
    write(tmp_path / "#1.jpg", JPEG)
    files = source("#1.jpg,cat\n#2.jpg,bird\na.jpg,dog\n")
    assert (files.classes, len(files), files.ignored) == (["cat", "dog"], 2, 1)


@pytest.mark.parametrize("label", ["1", "1.0", "01"])
def test_a_class_that_is_a_number_has_any_spelling(source, label):
    assert source(f"a.jpg,{label}", classes=["1", "2", "3"])[0]["label"] == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf_16_le"])
def test_pythons_names_of_encodings(source, encoding):
    assert source("a.jpg,é".encode(encoding), encoding=encoding).classes == ["é"]


def test_a_column_splits_the_table(source):
    files = source("path,label,split,size\na.jpg,0,train,5\na.jpg,1,val,6\na.jpg,2,train,7\n")
    is_train = files.column("split") == "train"
    for chosen in (is_train, np.flatnonzero(is_train)):
        assert list(fl.Subset(files, chosen).column("label")) == [0, 2]
    assert list(files.column("Size")) == [5, 6, 7]


def test_fractions_make_all_labels_floats(source):
    (batch,) = fl.Loader(source("a.jpg,2\na.jpg,0.5"), batch_size=2)
    assert_array_equal(batch["label"], np.float32([2, 0.5]), strict=True)


@pytest.mark.parametrize(
    "text", ["a.jpg\nsub/b é.PNG", "Path\na.jpg\nplain", "id,file\n1,a.jpg\n2,plain"]
)
def test_a_table_may_have_no_labels(source, text):
    assert list(source(text)) == [{"image": JPEG}] * 2


def test_options_and_other_columns_survive_spec_and_pickle(source, tmp_path):
    text = "Key:Art:Fold:Split:Weight\nb é:x:1:train:0.5\nb é:y:2:val:1\n".encode("utf-16")
    options = {"path_column": "key", "label_column": 1, "suffix": ".PNG", "delimiter": ":"}
    files = source(text, tmp_path / "sub", encoding="utf-16", **options)
    loader = fl.Loader(files, AUGMENT, batch_size=2)
    copies = [fl.Loader.from_spec(json.dumps(loader.spec())), pickle.loads(pickle.dumps(loader))]
    expected = samples(loader)
    for copy in copies:
        assert samples(copy) == expected
        columns = [list(copy.dataset.column(name)) for name in ("label", "fold", "Split", "weight")]
        assert columns == [[0, 1], [1, 2], ["train", "val"], [0.5, 1]]
    assert_array_equal(files.column("size"), [[6, 9]] * 2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "lists no files"),
        ("path,label\n", {}, "lists no files"),
        ("a.jpg,1\na.jpg,\n", {}, "line 2 has no label"),
        ("path,label\na.jpg,\na.jpg,1\n", {}, "line 2 has no label"),
        ("a.jpg,\na.jpg,1\n", {}, "line 2 has 2 cells, but line 1 has 1"),
        ("path,label\na.jpg,cat, tabby\n", {}, "line 2 has 3 cells, but line 1 has 2"),
        ('a.jpg,cat\na.jpg,"dog\na.jpg,cat\n', {}, "line 2 has a quote that is not closed"),
        ('a.jpg,"cat\na.jpg,dog"\n', {}, "line 1 has a label that goes on to the next line"),
        ("a.jpg;1\na.jpg;0,5\n", {}, 'line 2 has the label "0,5", which is not a number'),
        ("a.jpg,1\na.jpg,2\na.jpg,nan\n", {}, 'line 3 has the label "nan"'),
        ("a.jpg;12\na.jpg;1.200\n", {}, 'line 2 has the label "1.200", whose point may mark'),
        ("a.jpg,cat\na.jpg,N/A\n", {}, 'line 2 has "N/A" for a label'),
        ("a.jpg,cat\nTotal,1\n", {}, 'line 2 has "Total" for a path, which is no file'),
        ("gone,1\na.jpg,1\n", {}, 'line 1 has "gone" for a path'),
        ("file,age,sex\na.jpg,3,f\n", {}, 'pass label_column=.*line 1 has "file", "age", "sex"'),
        ("a.jpg,a.jpg\n", {}, "pass path_column="),
        ("image,mask\na.jpg,m.png\n", {}, "pass label_column= or labeled=False"),
        ("id,label\na,1\n", {}, "not there, such as .*/a from line 2; see root=, suffix="),
        ("a.jpg,cat\n", {"classes": ["dog"]}, 'line 1 has the label "cat", which is none of'),
        ("a.jpg,1\n", {"classes": ["dog"]}, 'the label "1"'),
        ("path,label\na.jpg,1\n", {"label_column": "lable"}, 'got "lable"; line 1 has "path"'),
        ("a.jpg,1\n", {"label_column": 2}, "label_column must be"),
        ("a.jpg,1\n", {"delimiter": ";;"}, "one character"),
        ("a.jpg,1\n", {"encoding": "klingon"}, "encoding must be"),
        ("a.jpg,1\né.jpg,2".encode("cp1252"), {}, "line 2 is not utf-8 text"),
        ("é.jpg,2".encode("cp1252"), {}, 'pass encoding="cp1252"'),
        ("plain,cat\na.jpg,dog\n", {}, 'line 1 looks like a title or a header, but "plain" is a'),
        ("a,Y\na,N\n", {"suffix": ".jpg", "path_column": 0}, 'but "a" is a file'),
        ("a.jpg,0.0\na.jpg,1.0\n", {"classes": ["1", "2"]}, 'the label "0.0"'),
        ("a.jpg,1".encode("utf-16-le"), {}, 'pass encoding="utf-16"'),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(source, text, options, message):
    with pytest.raises(fl.ConfigError, match=rf"FileList .*list\.csv: .*{message}"):
        source(text, **options)


def test_a_missing_file_is_a_bad_sample_and_absolute_paths_stay(source, tmp_path):
    files = source(f"gone.jpg 0\n{tmp_path}/a.jpg 1\n", tmp_path / "sub")
    assert files[1]["image"] == JPEG
    with pytest.raises(fl.DataError, match=r"sub/gone\.jpg: cannot open"):
        files[0]
    with pytest.raises(fl.ConfigError, match="No such file"):
        fl.FileList(tmp_path / "gone.csv")


def test_a_state_survives_a_move_but_not_another_label(source, tmp_path):
    state = fl.Loader(source("a.jpg 0"), batch_size=1).state_dict()
    moved = shutil.copytree(tmp_path / "sub", tmp_path / "moved")
    write(moved / "a.jpg", JPEG)
    fl.Loader(source("path;label\na.jpg;0", moved), batch_size=1).load_state_dict(state)
    with pytest.raises(fl.ConfigError, match="source"):
        fl.Loader(source("a.jpg 1"), batch_size=1).load_state_dict(state)
