"""Parquet and Arrow files that are damaged or large, and the memory and files that they take."""

import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import run_python, write
from table_files import (
    FORMS,
    arrow_bytes,
    every_form,
    image_table,
    parquet_bytes,
    photos,
    store,
    with_features,
)

import feedline as fl


def copies(cache):
    return list(cache.rglob("*.unpacked"))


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
