"""Measures photos in Parquet and Arrow files: the rate, requests, memory, and the time to open.

It needs the packages of `./run test --all`, 5 GB of memory and 5 GB in the temporary folder.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import feedline as fl
from benchmarks.harness.comparison import Candidate, Comparison
from benchmarks.harness.process import Turn, median_rate, rates
from benchmarks.harness.rounds import interleave, medians, ratios
from benchmarks.harness.servers import remote_servers
from benchmarks.harness.system import CORES, exit_on_sigterm, index_jpegs, measure_in_new_process
from benchmarks.harness.tables import markdown_table, median_and_range
from benchmarks.pipelines import TRAINING

# The Hub's newer files are plain, and its older ones have Snappy and dictionary pages.
FORMS: dict[str, dict[str, Any]] = {
    "plain": {"compression": "none", "use_dictionary": False},
    "Snappy": {"compression": "snappy"},
    "zstd": {"compression": "zstd"},
}
_FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_BATCH_SIZE = 64
_GROUP_ROWS = 100
_ROWS_OF_SMALL_FILE = 20

# Prints the seconds to open, the megabytes that this took, and the peak with one shuffled epoch.
_OPEN_AND_LOAD = """
import sys, time, pyarrow.parquet, feedline as fl
from benchmarks.harness.system import memory_mb
from benchmarks.pipelines import TRAINING
before, start = memory_mb("VmRSS"), time.perf_counter()
source = fl.Parquet(sys.argv[1], streaming=sys.argv[2] == "stream")
print(time.perf_counter() - start, memory_mb("VmRSS") - before)
if rows := int(sys.argv[3]):
    loader = fl.Loader(source, TRAINING, batch_size=64, shuffle=True)
    assert sum(len(batch["label"]) for batch in loader) == rows
print(memory_mb("VmHWM"))
"""


def numbered_copies(photos: fl.Source) -> Iterator[tuple[bytes, int]]:
    """Repeats the photos for ever. A number after each keeps Parquet from storing it only once."""
    samples = [(sample["image"], int(sample["label"])) for sample in photos]
    for number, (file, label) in enumerate(itertools.cycle(samples)):
        yield file + number.to_bytes(4, "big"), label


def table_of(samples: list[tuple[bytes, int]]) -> Any:
    cells = [{"bytes": file, "path": f"{row}.jpg"} for row, (file, _) in enumerate(samples)]
    return pa.table({"image": pa.array(cells, _FILE), "label": [label for _, label in samples]})


def write_forms(photos: fl.Source, rows: int, scratch: Path) -> dict[str, tuple[str, Path]]:
    """Stores the same samples in each form, and returns each one's source type and path."""
    import datasets

    samples = sorted(itertools.islice(numbered_copies(photos), rows), key=lambda pair: pair[1])
    for row, (file, label) in enumerate(samples):
        path = scratch / f"folder/{label:06}/{row:09}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file)
    table = table_of(samples)
    forms = {"ImageFolder": ("ImageFolder", scratch / "folder")}
    for name, options in FORMS.items():
        path = scratch / f"{name}.parquet"
        pq.write_table(table, path, _GROUP_ROWS, **options)
        forms[f"Parquet, {name}"] = "Parquet", path
    datasets.disable_progress_bars()
    dataset = datasets.Dataset(table, fingerprint="photos").cast_column("image", datasets.Image())
    dataset.save_to_disk(scratch / "saved")
    return forms | {"Arrow": ("Arrow", scratch / "saved")}


def check_batches(forms: dict[str, tuple[str, Path]]) -> None:
    """Exits unless a shuffled epoch has the same bytes in every form."""
    with contextlib.ExitStack() as stack:
        sources = [getattr(fl, kind)(path) for kind, path in forms.values()]
        loaders = [
            stack.enter_context(fl.Loader(source, TRAINING, batch_size=16, shuffle=True, seed=0))
            for source in sources
        ]
        for batches in zip(*loaders, strict=True):
            for name, batch in zip(forms, batches, strict=True):
                if not all(np.array_equal(batch[key], batches[0][key]) for key in batches[0]):
                    raise SystemExit(f"{name} gives other batches than the folder")


def measure_rates(photos: fl.Source, options: argparse.Namespace, scratch: Path) -> str:
    forms = write_forms(photos, options.rows, scratch)
    index_jpegs(scratch / "folder", os.environ["FEEDLINE_CACHE_DIR"])
    check_batches(forms)
    forms["a datasets.Dataset in fl.Loader"] = "Dataset", scratch / "saved"
    job = {"pipeline": "train", "batch_size": _BATCH_SIZE, "path": str(scratch / "saved")}
    tuned, usual = "datasets in a DataLoader, tuned", "the same, with the usual Pillow transforms"
    ways = {tuned: ["Pillow", "torchvision"], usual: ["usual"]}
    with contextlib.closing(Comparison(job)) as comparison:
        for name, (kind, path) in forms.items():
            comparison.add(
                Candidate(name, "tables_feedline", [{"source": kind, "path": str(path)}])
            )
        for name, tried in ways.items():
            setups = [{"way": way, "workers": n} for way in tried for n in (CORES, CORES + 1)]
            peer = Candidate(name, "tables_datasets", setups)
            comparison.add(peer, trial_seconds=options.seconds, start_together=True)
        turns = comparison.run(options.rounds, options.seconds)
        best = comparison.setup_of(tuned)

    def compared(taken: list[Turn], reference: str) -> list[str]:
        by_cpu = ratios(*([turn.cpu_rate for turn in each] for each in (taken, turns[reference])))
        by_clock = ratios(rates(taken), rates(turns[reference]))
        return [median_and_range(by_clock), f"{statistics.median(by_cpu):.2f}"]

    references = {"ImageFolder": "x folder", tuned: "x tuned datasets", usual: "x usual datasets"}
    rows = [
        [name, f"{median_rate(taken):,.0f}", *(x for r in references for x in compared(taken, r))]
        for name, taken in turns.items()
    ]
    headings = ["samples/s", *(x for title in references.values() for x in (title, "by CPU time"))]
    table = markdown_table([f"{options.rows:,} photos, shuffled", *headings], rows)
    return f"{table}\n\nEvery source gives the folder's bytes. The tuned set-up: {best}"


def measure_requests(photos: fl.Source, options: argparse.Namespace, scratch: Path) -> str:
    table = table_of(list(itertools.islice(numbered_copies(photos), 2 * _GROUP_ROWS)))
    for name in ("plain", "Snappy"):
        pq.write_table(table, scratch / name, _GROUP_ROWS, **FORMS[name])
    with pa.ipc.new_stream(scratch / "Arrow", table.schema) as writer:
        writer.write_table(table, _GROUP_ROWS)
    server = remote_servers.Server(remote_servers.web_site(scratch))
    sent: list[int] = []  # The size of each reply.
    server.fault = lambda request, reply: sent.append(len(reply.body) * (request.method == "GET"))

    def measure(name: str, kind: Any) -> list[str]:
        sent.clear()
        source = kind(f"{server.url}/{name}")
        opening = [str(len(sent)), f"{sum(sent) / (scratch / name).stat().st_size:.2f}"]
        requests, excess = [], []
        for row in np.random.default_rng(0).permutation(len(source)):
            sent.clear()
            size = len(source[row]["image"])
            requests.append(len(sent))
            excess.append(sum(sent) / size)
        return [name, str(max(requests)), median_and_range(excess), *opening]

    with contextlib.closing(server):
        kinds = {"plain": fl.Parquet, "Snappy": fl.Parquet, "Arrow": fl.Arrow}
        rows = list(itertools.starmap(measure, kinds.items()))
    headings = ["most requests for a sample", "x its bytes", "requests to index", "x the file"]
    return markdown_table(["from a server", *headings], rows)


def open_and_load(path: Path, mode: str, rows: int, cache: Path) -> list[float]:
    with mock.patch.dict(os.environ, FEEDLINE_CACHE_DIR=str(cache)):
        return measure_in_new_process(_OPEN_AND_LOAD, path, mode, rows)


def measure_large_group(photos: fl.Source, options: argparse.Namespace, scratch: Path) -> str:
    copies, parts = numbered_copies(photos), []
    while sum(part.nbytes for part in parts) < options.group_bytes:
        parts.append(table_of(list(itertools.islice(copies, 1000))))
    table, path, rows = pa.concat_tables(parts), scratch / "large.parquet", []
    for name, form in FORMS.items():
        pq.write_table(table, path, len(table), **form)
        assert pq.read_metadata(path).num_row_groups == 1
        with tempfile.TemporaryDirectory(dir=scratch) as cache:
            seconds, _, peak = open_and_load(path, "indexed", len(table), Path(cache))
            streamed = open_and_load(path, "stream", len(table), Path(cache))[2]
        rows.append([name, f"{seconds:.1f}", f"{peak:.0f}", f"{streamed:.0f}"])
    title = f"one row group of {table.nbytes / 1e9:.1f} GB"
    return markdown_table([title, "seconds to index", "peak MB", "peak MB as a stream"], rows)


def measure_many_files(photos: fl.Source, options: argparse.Namespace, scratch: Path) -> str:
    table = table_of(list(itertools.islice(numbered_copies(photos), _ROWS_OF_SMALL_FILE)))
    pq.write_table(table, scratch / "first", **FORMS["Snappy"])
    for number in range(1000):
        os.link(scratch / "first", scratch / f"{number:03}.parquet")
    patterns = {100: scratch / "0??.parquet", 1000: scratch / "???.parquet"}

    def measure(count: int) -> list[float]:
        with tempfile.TemporaryDirectory(dir=scratch) as cache:
            first = open_and_load(patterns[count], "indexed", 0, Path(cache))
            again = open_and_load(patterns[count], "indexed", 0, Path(cache))
        return [first[0], again[0], first[1], again[1]]

    few, many = map(medians, interleave(patterns, measure, 3).values())
    rows = [
        [name, *(f"{figure:.2f}" for figure in figures)]
        for name, figures in [("100", few), ("1,000", many), ("growth", ratios(many, few))]
    ]
    headings = ["seconds to open first", "seconds again", "MB taken first", "MB again"]
    return markdown_table([f"Snappy files of {_ROWS_OF_SMALL_FILE} photos", *headings], rows)


PARTS = {
    "rates": measure_rates,
    "requests": measure_requests,
    "large-group": measure_large_group,
    "many-files": measure_many_files,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--photos", type=Path, required=True, help="JPEGs in class folders")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--rows", type=int, default=4096, help="how many copies of photos the rates are taken on")
    add("--group-bytes", type=float, default=2e9, help="the size of the large row group")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=1.5, help="the length of a turn")
    options = parser.parse_args()
    exit_on_sigterm()
    photos = fl.ImageFolder(options.photos)
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", no_proxy="127.0.0.1")
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/cache"
            print(PARTS[part](photos, options, Path(scratch)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
