"""The engine reads a Hugging Face dataset's table, and gives what Python makes of its items."""

import datetime
import os
import pickle

import numpy as np
import pytest
import sounds
from helpers import assert_same_batches, encode, picture, run_python, write
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl
from feedline.sources._items import ItemReader

pytestmark = pytest.mark.frameworks
CROP = [fl.DecodeImage(), fl.RandomResizedCrop(8)]
NOON = datetime.datetime(2024, 1, 2, 12)


@pytest.fixture
def python_reads(monkeypatch):
    """Lists the indices of the items that Python is asked for."""
    asked, read = [], ItemReader.__call__

    def record(self, index, column=None):
        asked.append(index)
        return read(self, index, column)

    monkeypatch.setattr(ItemReader, "__call__", record)
    return asked


def assert_same_fields(dataset):
    """Compares each field's kind, traits and values with those that Python gives it."""
    sources = fl.PythonDataset(dataset), fl.PythonDataset(dataset)
    native, python = (source._native for source in sources)
    python.use_table(False)
    for index in range(len(dataset)):
        for ours, theirs in zip(native.read(index), python.read(index), strict=True):
            assert ours[:4] + ours[5:] == theirs[:4] + theirs[5:]
            assert_array_equal(ours[4], theirs[4], strict=True)


def photos(hf, count=12):
    files = [{"bytes": encode(picture(12 + i, 16, i)), "path": None} for i in range(count)]
    features = {"image": hf.Image(), "label": hf.ClassLabel(names=["a", "b", "c"])}
    columns = {"image": files, "label": [i % 3 for i in range(count)]}
    return hf.Dataset.from_dict(columns, hf.Features(features))


def test_every_kind_of_feature(hf, tmp_path, python_reads):
    box = hf.List(hf.Value("float32"), length=4)
    path = str(write(tmp_path / "a.bin", b"named"))
    columns = {
        "small": (hf.Value("uint8"), [1, 2, None]),
        "flag": (hf.Value("bool"), [True, False, True]),
        "text": (hf.Value("large_string"), ["é", "", None]),
        "blob": (hf.Value("binary"), [b"a", b"", b"c"]),
        "index": (hf.Value("int64"), [3, 4, 5]),
        "ids": (hf.LargeList(hf.Value("int32")), [[1], [], None]),
        "boxes": (hf.List(box), [[[1, 2, 3, 4]], [], [[0] * 4] * 2]),
        "masks": (hf.Array3D((None, 1, 2), "uint8"), [[[[1, 0]]]] * 3),
        "mask": (hf.Array2D((1, 2), "int16"), [[[1, 2]]] * 3),
        "words": (hf.List(hf.Value("string")), [["a", "b"], [], ["c"]]),
        "time": (hf.Value("timestamp[ms, tz=Asia/Tokyo]"), [NOON, None, NOON]),
        "fine": (hf.Value("timestamp[ns]"), [1, 2, 3]),
        "days": (hf.List(hf.Value("date32")), [[NOON.date()], [], []]),
        "clock": (hf.Value("time32[s]"), [NOON.time()] * 3),
        "wait": (hf.Value("duration[us]"), [datetime.timedelta(-1)] * 3),
        "talk": (hf.List(hf.List(hf.Value("string"))), [[['é"\n\t\1\b\f/\x7f'], [None]], [], [[]]]),
        "blobs": (hf.List(hf.List(hf.Value("binary"))), [[[b"a"], [b"b"]], [], [[]]]),
        "files": (hf.List(hf.Image(decode=False)), [[{"bytes": b"a"}, {"path": path}], [], []]),
        "meta": ({"id": hf.Value("int8")}, [{"id": 1}, None, {"id": None}]),
        "objects": (
            hf.List({"bbox": box, "name": hf.Value("string")}),
            [[], [{"bbox": [1, 2, 3, 4], "name": "x"}], None],
        ),
        "file": (hf.Image(decode=False), [{"bytes": b"own"}, {"path": path}, {"bytes": b""}]),
    }
    features = hf.Features({name: feature for name, (feature, _) in columns.items()})
    dataset = hf.Dataset.from_dict({name: rows for name, (_, rows) in columns.items()}, features)
    assert_same_fields(dataset)
    assert python_reads == [0, 1, 2]
    assert_same_fields(hf.Dataset.from_dict({"untyped": [[], []]}))


@pytest.mark.parametrize("mode", [None, "RGB", "L"])
@pytest.mark.parametrize("names", [["img"], ["image", "label"], ["mask"], ["left", "right"]])
def test_decoded_images_have_pillows_pixels(hf, python_reads, names, mode):
    image = Image.fromarray(picture(9, 13))
    usual = [encode(image.convert(m), "PNG") for m in ("RGB", "RGBA", "L", "LA", "P")]
    usual += [encode(image), encode(image.convert("L")), encode(image, progressive=True)]
    usual += [encode(image, "WEBP"), encode(image, "PNG", transparency=(0, 0, 0))]
    usual += [encode(image.quantize(4), "PNG", bits=2)]
    tags = Image.Exif()
    tags[0x0112] = 6
    unusual = [encode(image, exif=tags), encode(image, xmp=b'<x tiff:Orientation="3"/>')]
    unusual += [encode(image.convert("CMYK")), encode(image.convert("1"), "PNG")]
    unusual += [encode(np.uint16(picture(4, 4)[..., 0]), "PNG"), encode(image, "GIF")]
    cells = [{"bytes": file, "path": None} for file in usual + unusual]
    features = hf.Features({name: hf.Image(mode=mode) for name in names})
    assert_same_fields(hf.Dataset.from_dict(dict.fromkeys(names, cells), features))
    assert [python_reads.count(i) for i in range(len(cells))] == [1] * len(usual) + [2] * len(
        unusual
    )


@pytest.mark.parametrize("on_disk", [False, True])
def test_derived_datasets_need_no_python(hf, tmp_path, python_reads, on_disk):
    base = photos(hf)
    if on_disk:
        base.save_to_disk(tmp_path, num_shards=3)
        base = hf.load_from_disk(tmp_path)
    for dataset in [
        base.select(range(3, 10)),
        base.select([5, 5, 1]),
        base.shuffle(seed=0).filter(lambda label: label > 0, input_columns="label"),
        base.rename_column("label", "kind").add_column("n", list(range(12))),
        base.map(lambda label: {"twice": 2 * label}, input_columns="label"),
        hf.concatenate_datasets([base.select(range(5, 9)), photos(hf, 2), base.shuffle(seed=1)]),
    ]:
        assert_same_fields(dataset)
        python_reads.clear()
        assert len(list(fl.Loader(dataset, CROP[1:], batch_size=1))) == len(dataset)
        name = dataset.column_names[1]
        assert list(fl.PythonDataset(dataset).column(name)) == list(dataset[name])
        assert python_reads == []


def test_a_decoding_step_needs_no_cast(hf, tmp_path, python_reads):
    dataset = photos(hf)
    cast = dataset.cast_column("image", hf.Image(decode=False))
    for wrap in [
        lambda d: d,
        fl.PythonDataset,
        lambda d: fl.Concat([fl.Subset(d, [4, 2]), d]),
    ]:
        expected = fl.Loader(wrap(cast), CROP, batch_size=4, shuffle=True)
        assert_same_batches(fl.Loader(wrap(dataset), CROP, batch_size=4, shuffle=True), expected)
    expected = list(fl.Loader(cast, CROP, batch_size=4))
    renamed = dataset.rename_column("image", "img")
    assert_same_batches(
        fl.Loader(renamed, [fl.Rename({"img": "image"}), *CROP], batch_size=4), expected
    )
    assert fl.Dataset(dataset, CROP, fields=["image"])[0][0].shape == (8, 8, 3)
    assert python_reads == []
    prepared = fl.prepare(dataset, CROP, tmp_path)
    assert_same_batches(fl.Loader(prepared, CROP, batch_size=4), expected)
    assert set(python_reads) <= {0}  # It asks the first row for columns that the table lacks.


def test_a_mix_with_a_stream_needs_no_cast(hf, tmp_path):
    dataset = photos(hf)
    dataset.to_parquet(tmp_path / "a.parquet")
    stream = fl.Parquet(tmp_path / "a.parquet", streaming=True)
    cast = dataset.cast_column("image", hf.Image(decode=False))
    mixes = (fl.Mix([stream, each]) for each in (dataset, cast))
    assert_same_batches(*(fl.Loader(mix, CROP, batch_size=4, epoch_size=24) for mix in mixes))


def test_a_map_before_decoding_still_gets_pixels(hf):
    dataset = photos(hf, 2)
    ops = [fl.Map(lambda pixels: encode(pixels, "PNG"), "image"), fl.DecodeImage()]
    (batch,) = fl.Loader(dataset, ops, batch_size=2)
    assert_array_equal(batch["image"][1], np.asarray(dataset[1]["image"]))


def test_audio_with_a_rate_is_left_to_a_step_with_a_rate(hf, python_reads):
    cell = {"bytes": sounds.encode(sounds.sound(800), 8000, "WAV"), "path": None}
    dataset = hf.Dataset.from_dict({"audio": [cell]}).cast_column("audio", hf.Audio(16000))
    (batch,) = fl.Loader(dataset, [fl.DecodeAudio(16000)], batch_size=1)
    assert (len(batch["audio"][0]), python_reads) == (1600, [])


def test_a_format_that_is_set_later_takes_effect(hf):
    dataset = hf.Dataset.from_dict({"n": [1, 2], "other": [0, 0]})
    source = fl.PythonDataset(dataset)
    assert source[0] == {"n": 1, "other": 0}
    dataset.set_format(columns=["n"])
    assert source[0] == {"n": 1}
    dataset.set_transform(lambda rows: {"n": [-n for n in rows["n"]]})
    assert list(next(iter(fl.Loader(source, batch_size=2)))["n"]) == [-1, -2]


@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: fl.Subset(d, range(4))], ids=range(2))
def test_a_later_format_takes_effect_when_a_step_decodes(hf, wrap):
    dataset = photos(hf, 4)
    loader = fl.Loader(wrap(dataset), CROP, batch_size=4)
    assert [list(batch["label"]) for batch in loader] == [[0, 1, 2, 0]]
    dataset.set_format(columns=["image"])
    assert [list(batch) for batch in loader] == [["image", "index"]]
    dataset.set_transform(
        lambda rows: {
            "image": [encode(image.rotate(90)) for image in rows["image"]],
            "label": [label + 100 for label in rows["label"]],
        }
    )
    assert [list(batch["label"]) for batch in loader] == [[100, 101, 102, 100]]
    dataset.reset_format()
    assert [list(batch["label"]) for batch in loader] == [[0, 1, 2, 0]]


def test_torchs_wrappers_and_structs_need_no_cast(hf):
    from torch.utils.data import ConcatDataset, Subset

    dataset = photos(hf, 4)
    expected = list(fl.Loader(dataset.select([3, 1]), CROP, batch_size=2))
    for source in (Subset(dataset, [3, 1]), Subset(ConcatDataset([dataset] * 2), [7, 1])):
        loader = fl.Loader(source, CROP, batch_size=2)
        assert_same_batches(pickle.loads(pickle.dumps(loader)), expected)
        assert_same_batches(loader, expected)
    rows = dataset.select([3, 1]).with_format("arrow")[:].to_pylist()
    nested = hf.Dataset.from_dict({"a": rows}, hf.Features({"a": dict(dataset.features)}))
    ops = [fl.Rename({"a.image": "image", "a.label": "label"}), *CROP]
    assert_same_batches(fl.Loader(nested, ops, batch_size=2), expected)
    assert nested.features["a"]["image"].decode


def test_a_file_that_is_cut_off_kills_nothing(hf, tmp_path):
    rows = {"blob": [os.urandom(50_000) for _ in range(40)]}
    hf.Dataset.from_dict(rows).save_to_disk(tmp_path)
    program = """
        import os
        os.environ["HF_HUB_OFFLINE"] = "1"
        import datasets, feedline as fl, pytest
        dataset = datasets.load_from_disk(sys.argv[1])
        loader = fl.Loader(dataset, batch_size=1, prefetch=1)
        batches = iter(loader)
        next(batches)
        os.truncate(dataset.cache_files[0]["filename"], 10_000)
        for rest in (batches, loader):
            with pytest.raises(fl.DataError, match="cut off"):
                list(rest)
    """
    run_python(program, tmp_path)


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_its_files_give_the_datasets_batches(hf, tmp_path, compression):
    import pyarrow.parquet as pq

    dataset = photos(hf).add_column("ids", [[1] * i for i in range(12)])
    dataset.to_parquet(tmp_path / "own.parquet")
    pq.write_table(pq.read_table(tmp_path / "own.parquet"), tmp_path / "t", compression=compression)
    hf.DatasetDict({"train": dataset}).save_to_disk(tmp_path / "saved", num_shards={"train": 2})
    for source in (
        *map(fl.Parquet, [tmp_path / "own.parquet", tmp_path / "t"]),
        fl.Arrow(tmp_path / "saved"),
    ):
        assert source.classes == ["a", "b", "c"]
        assert_same_batches(*(fl.Loader(each, CROP, batch_size=5) for each in (source, dataset)))
