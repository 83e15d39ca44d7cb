"""A repository's splits have the files, and the order, that `datasets.load_dataset` gives them."""

import os
import random

import pytest
from helpers import run_python
from remote_hubs import hugging_face
from remote_servers import TOKEN, web_site

import feedline as fl
from feedline.sources._hub import hub_files

pytestmark = pytest.mark.frameworks

CARD = """---
license: mit
configs:
- config_name: en
  default: true
  data_files:
  - split: train
    path: [en/more/*.parquet, ./en/train-*]
  - split: held.out
    path: en/held.parquet
- config_name: de
  data_dir: de
- config_name: nested
  data_dir: de
  data_files: "**/*0.parquet"
- config_name: hidden
  data_files: [.old/*, __old__/*]
---
# A title
"""
WITH_CARD = [
    *("en/train-0", "en/train-10", "en/train-2", "en/more/a", "en/more/.b", "en/held", "en/x"),
    *("de/train/0", "de/train/1", "de/dev/0", "de/__cache__/0", ".old/a", "__old__/a"),
]
LAYOUTS = {
    "shards": [
        *("data/train-00001-of-00002", "data/train-00000-of-00002", "train"),
        *("data/unsupervised-00000-of-00001-9f3a", "data/test_2019-00000-of-00001"),
    ],
    "folders": ["a/train/x", "training/test", "my_val/x", "test2/deep/x", "contest/x", "dev"],
    "files": ["train", "a/x_train_1", "valid.0", "my-eval", "latest", ".cache/train"],
    "none": ["b", "a/z", "A", "__x__/a", "a-b/z"],
}


def write(root, names, card=None, extension="parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for name in names:
        path = root / f"{name}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pa.table({"name": [name]})
        if extension == "parquet":
            pq.write_table(table, path)
        else:
            with pa.ipc.new_stream(path, table.schema) as writer:
                writer.write_table(table)
    if card is not None:
        (root / "README.md").write_bytes(card.encode())
    return root


def assert_as_datasets(hf, root, name=None):
    builder = hf.load_dataset_builder(str(root), name, cache_dir=str(root.parent / "cache"))
    splits = builder.config.data_files
    for split, files in splits.items():
        # `datasets` reads a file twice if it matches two patterns.
        expected = list(dict.fromkeys(map(os.path.normpath, files)))
        assert hub_files(str(root), split, name) == expected
    with pytest.raises(fl.ConfigError, match='no split "other"') as caught:
        hub_files(str(root), "other", name)
    assert str(caught.value).endswith(", ".join(f'"{split}"' for split in splits))


@pytest.mark.parametrize("extension", ["parquet", "arrow"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_naming_rules(hf, tmp_path, layout, extension):
    assert_as_datasets(hf, write(tmp_path / "repo", LAYOUTS[layout], "# No YAML", extension))


def test_random_names(hf, tmp_path):
    words = ["train", "val", "valid", "dev", "test", "eval", "x", "data", "-", "_", "0", " ", "."]
    draw = random.Random(1)

    def word():
        return "".join(draw.choices(words, k=draw.randint(1, 3))).strip(". ") or "x"

    for case in range(25):
        names = ["/".join(word() for _ in range(draw.choice([1, 1, 1, 2]))) for _ in range(4)]
        assert_as_datasets(hf, write(tmp_path / f"repo{case}", names))


@pytest.mark.parametrize("name", [None, "en", "de", "nested", "hidden"])
def test_configurations(hf, tmp_path, name):
    assert_as_datasets(hf, write(tmp_path / "repo", WITH_CARD, CARD), name)


def test_other_forms_of_the_card(hf, tmp_path):
    root = write(tmp_path / "repo", WITH_CARD, CARD)
    expected = hub_files(str(root), "train")
    write(root, [], "\ufeff" + CARD.replace("\n", "\r\n"))
    assert hub_files(str(root), hf.Split.TRAIN) == expected
    (root / ".huggingface.yaml").write_text("configs: [{config_name: only, data_files: en/x*}]")
    write(root, [], CARD)
    assert_as_datasets(hf, root)
    assert hub_files(str(root)) == [f"{root}/en/x.parquet"]


def test_a_snapshot_of_links_and_other_files(tmp_path):
    blobs = write(tmp_path / "blobs", ["1", "2"])
    root = tmp_path / "snapshot"
    (root / "data").mkdir(parents=True)
    (root / "data/a.parquet").symlink_to(blobs / "1.parquet")
    (root / "data/loop").symlink_to(root)
    (root / "test_model.py").touch()
    write(root, ["b"], extension="arrow")
    assert hub_files(str(root)) == [f"{root}/data/a.parquet"]
    assert hub_files(str(root), owner="Arrow") == [f"{root}/b.arrow"]


def test_several_splits_must_be_asked_for(tmp_path):
    root = str(write(tmp_path, ["train", "test"]))
    with pytest.raises(fl.ConfigError, match=r'several splits; pass split= .* "train", "test"'):
        hub_files(root)
    assert hub_files(root, "test+train") == hub_files(root, "all")[::-1]
    assert len(hub_files(root, "all")) == 2
    with pytest.raises(fl.ConfigError, match=r"fl\.Subset"):
        hub_files(root, "train[:10%]")


def test_every_usual_extension_counts(tmp_path):
    names = ["a.PARQUET", "b.pq", "c.snappy.parquet", "d.feather", "_SUCCESS", ".c.parquet.crc"]
    for name in names:
        (tmp_path / name).touch()
    assert hub_files(str(tmp_path)) == [f"{tmp_path}/{name}" for name in names[:3]]
    assert hub_files(str(tmp_path), owner="Arrow") == [f"{tmp_path}/d.feather"]


def test_a_word_in_one_name_hides_no_other_file(tmp_path):
    root = str(write(tmp_path, ["dev_boards"]))
    assert len(hub_files(root)) == 1
    write(tmp_path, ["phones"])
    with pytest.raises(fl.ConfigError, match=r'phones\.parquet, .* pass split="validation", or a'):
        hub_files(root)
    assert hub_files(root, "validation") == [f"{root}/dev_boards.parquet"]


@pytest.mark.parametrize(
    ("configs", "name", "message"),
    [
        ("[{config_name: a}, {config_name: 2}]", None, 'several configurations.* "a", "2"'),
        ("[{config_name: a}]", "b", 'no configuration "b"; pass name= with "a"'),
        ("[{data_files: x}]", None, "with a `config_name`"),
        ("[{config_name: a", None, "invalid YAML in README.md"),
        ("[{config_name: a, data_files: y.parquet}]", None, "lists y.parquet"),
        ("[{config_name: a, data_files: '*.csv'}]", None, r"no Parquet or Arrow .* \*\.csv"),
        ("[{config_name: a, data_files: ../x.parquet}]", None, "outside itself"),
        ("[{config_name: a, data_files: [{split: b}]}]", None, "lack a `split` or a `path`"),
        ("[{config_name: a, data_files: [3]}]", None, "where a path belongs"),
        ("[{config_name: a, filters: [[x, '>', 1]]}]", None, "filters the rows"),
    ],
)
def test_bad_cards(tmp_path, configs, name, message):
    write(tmp_path, ["x"], f"---\nconfigs: {configs}\n---\n")
    with pytest.raises(fl.ConfigError, match=f"^Parquet: {tmp_path} .*{message}"):
        hub_files(str(tmp_path), name=name)


def test_folders_without_tables(tmp_path):
    with pytest.raises(fl.ConfigError, match="is not a folder"):
        hub_files(str(tmp_path / "missing"))
    (tmp_path / "train.csv").touch()
    with pytest.raises(fl.ConfigError, match=r"no Parquet or Arrow files; it has train\.csv"):
        hub_files(str(tmp_path))


HUB_PROGRAM = """
import sys
import feedline as fl
from feedline import _core
from feedline.sources._hub import hub_files

files = hub_files(sys.argv[1], "train")
print(*files, _core.read_file("", files[0])[:4].decode(), sep="\\n")
try:
    hub_files(sys.argv[1])
except fl.ConfigError as error:
    print(error)
"""


@pytest.mark.usefixtures("isolated")
@pytest.mark.parametrize("form", ["datasets/us/data", "datasets/us/data@main/", "login"])
def test_on_the_hub(serve, tmp_path, monkeypatch, form):
    root = write(tmp_path / "repo", WITH_CARD, CARD)
    server = serve(hugging_face(root, serve(web_site(root)).url))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    if form == "login":
        form, url = "datasets/us/data", f"hf://user:{TOKEN}@datasets/us/data"
    else:
        url = f"hf://{form}"
        monkeypatch.setenv("HF_TOKEN", TOKEN)
    shown = run_python(HUB_PROGRAM, url)
    *files, magic, error = shown.splitlines()
    base = f"hf://{form.rstrip('/')}"
    assert files == [path.replace(str(root), base) for path in hub_files(str(root), "train")]
    assert magic == "PAR1"
    assert error.startswith(f"Parquet: {base} has several splits")
    assert TOKEN not in shown
    listed = [r.path.partition("/tree/main")[2] for r in server.requests if "/tree/" in r.path]
    assert listed == ["", "/en/more", "/en", ""]  # No other configuration's folder is listed.
