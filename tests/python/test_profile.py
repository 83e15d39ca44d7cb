"""The profiler on real runs, of which only the structure is checked.

test_profile_verdicts.py has its conclusions. benchmarks/suites/diagnosis.py measures its accuracy.
"""

import contextlib
import html.parser
import itertools
import json
import os
import subprocess
import threading
import time

import numpy as np
import pytest
from helpers import (
    AUGMENT,
    assert_same_batches,
    cli,
    make_folder,
    numbers,
    python_command,
    wait_until,
    write,
)

import feedline as fl
from feedline.cli.synthetic import make_clips
from feedline.diagnosis import machine
from feedline.diagnosis.probe import Probe
from feedline.diagnosis.timing import Duration
from feedline.diagnosis.torch_loaders import measure_dataset
from feedline.diagnosis.trial_loaders import TrialLoader, cold_reads

QUICK = {"seconds": 0.3}
TRAINING = [*AUGMENT, fl.ToTensor()]


class Dataset:
    def __init__(self, work=lambda: None):
        self._work = work

    def __len__(self):
        return 64

    def __getitem__(self, index):
        self._work()
        return {"number": index}


def wait(value=None):
    time.sleep(0.01)
    return value


def compute(value=None):
    start = time.thread_time()
    while time.thread_time() - start < 0.01:
        pass
    return value


def workers():
    """Returns the ids of this process's worker threads."""
    tasks = os.listdir("/proc/self/task")
    return {task for task in tasks if machine._read(f"/proc/self/task/{task}/comm") == "feedline\n"}


def images(folder, ops=TRAINING, **settings):
    return fl.Loader(
        fl.ImageFolder(folder), ops, **{"batch_size": 4, "shuffle": True, "seed": 0} | settings
    )


@pytest.fixture(scope="module")
def report(folder):
    return fl.profile(images(folder, threads=2), step_ms=0, **QUICK)


def test_a_real_run_gives_figures_that_agree(report):
    assert report.ideal_rate >= report.in_memory_rate >= report.rate >= report.cold_rate > 0
    assert report.stall_fraction == pytest.approx(1 - report.rate / report.ideal_rate)
    assert report.stall_fraction == pytest.approx(report.fetch_stall + report.preparation_stall)
    assert report.predict() == pytest.approx(report.rate)


def test_sleeps_count_for_the_part_that_slept():
    """These are lower bounds, which no load on the machine can break."""
    loader = fl.Loader(Dataset(wait), batch_size=2, threads=1, collate=wait)
    seconds = {row.name: row.seconds for row in fl.profile(loader, step_ms=0, **QUICK).operators}
    assert seconds["collate"] >= 0.01 / 2
    assert Probe(loader, [0, 1], 0).read.wait > 0.005


def test_cpu_time_counts_on_whichever_thread_python_runs():
    probe = Probe(fl.Loader(Dataset(compute), [fl.Map(compute)], batch_size=2), [0, 1], 0)
    assert min(probe.read.cpu, probe.total().cpu) > 0.005


@contextlib.contextmanager
def crowded_core():
    """Confines the calling thread, and those it starts, to a core on which three others compute."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        for rival in rivals:
            rival.kill()
            rival.wait()


@pytest.mark.parametrize("declared", [{}, {"processes": False}, {"thread_safe": True}])
def test_waiting_for_a_core_is_not_waiting_for_storage(declared):
    """The kernel's own accounts decide this, and more load does not change them."""
    with crowded_core():
        source = fl.PythonDataset(Dataset(compute), **declared)
        read = Probe(fl.Loader(source, batch_size=2), range(8), 60).read
    assert read.cpu > read.wait


def test_waiting_for_the_gil_is_not_waiting_for_storage():
    done = threading.Event()

    def hold_the_gil():
        while not done.is_set():
            pass

    threads = [threading.Thread(target=hold_the_gil) for _ in range(2)]
    source = fl.PythonDataset(Dataset(compute), thread_safe=True)
    for thread in threads:
        thread.start()
    try:
        read = Probe(fl.Loader(source, batch_size=2), range(4), 60).read
    finally:
        done.set()
    assert read.cpu > read.wait


@pytest.mark.frameworks
@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loaders_dataset_is_timed_where_it_runs(workers):
    import torch

    def costs(work, kind):
        callers = []
        dataset = Dataset(lambda: callers.append(work()))
        found = measure_dataset(kind(dataset, 2, num_workers=workers), 0)
        assert bool(callers) == (workers == 0)
        return found.fetch

    with crowded_core():
        computing = costs(compute, torch.utils.data.DataLoader)
    assert computing.cpu > max(computing.wait, 0.009)
    assert costs(lambda: time.sleep(0.05), fl.DataLoader).wait > 0.02


def test_code_for_worker_processes_never_runs_in_this_one():
    calls = []
    ops = [fl.On(fl.Processes(), [fl.Map(lambda number: calls.append(1) or number, "number")])]
    fl.plan(fl.Loader(Dataset(lambda: calls.append(0)), ops, batch_size=2), step_ms=0, **QUICK)
    assert not calls


def test_the_probes_process_leaves_the_position_of_an_open_file(tmp_path):
    with open(write(tmp_path / "data", bytes(100)), "rb", buffering=0) as file:
        Probe(fl.Loader(Dataset(lambda: file.read(1)), batch_size=2), [0, 1], 0)
        assert file.tell() == 0


def test_an_error_of_the_dataset_comes_back_from_the_probes_process():
    with pytest.raises(fl.DataError, match="ZeroDivisionError"):
        Probe(fl.Loader(Dataset(lambda: 1 / 0), batch_size=2), [0, 1], 0)


def test_the_cpu_time_of_worker_processes_is_counted():
    with fl.Loader(Dataset(compute), batch_size=2, threads=1) as loader:
        trial = TrialLoader(loader, is_cold=False)
        assert trial.time(Duration(0, steps=25)).cpu > 0.004


def test_bytes_by_operator(folder, report):
    sizes = [path.stat().st_size for path in folder.glob("*/*.jpg")]
    rows = {row.name: row for row in report.operators}
    assert list(rows) == ["read", *(type(op).__name__ for op in TRAINING)]
    assert min(sizes) < rows["read"].bytes_out < max(sizes)
    label = 8
    assert (rows["ToTensor"].bytes_in, rows["ToTensor"].bytes_out) == (768 + label, 3072 + label)
    assert all(a.bytes_out == b.bytes_in for a, b in itertools.pairwise(report.operators))
    assert set(report.core_use) <= os.sched_getaffinity(0)


def test_steps_on_batches_share_a_row(folder):
    ops = [fl.DecodeImage(), fl.ToTensor(), fl.PadBatch(), fl.MixUp(num_classes=3)]
    report = fl.profile(images(folder, ops), step_ms=0, **QUICK)
    assert report.operators[-1].name == "PadBatch + MixUp"
    assert report.operators[-1].seconds > 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cache": fl.Cache("10kB", disk="10kB", after="auto")},
        {"cache": fl.Cache("1GB", after="auto"), "share": "jobs"},
        {"sampler": fl.Weighted([1.0] * 23), "shuffle": False, "last": "pad"},
        {"rank": 1, "world_size": 2},
    ],
)
def test_the_loader_goes_on_as_if_nothing_had_happened(folder, settings, cache):
    expected = list(images(folder, **settings))
    loader = images(folder, **settings)
    batches = iter(loader)
    seen = [next(batches)]
    state, threads = loader.state_dict(), set(os.listdir("/proc/self/task"))
    files = {path for path in cache.rglob("*") if "jpeg" not in str(path)}
    fl.profile(loader, step_ms=0, **QUICK)
    assert (loader.state_dict(), loader.stats()["batches"]) == (state, 1)
    wait_until(lambda: workers() <= threads)
    assert {p for p in cache.rglob("*") if p.is_file() and "jpeg" not in str(p)} <= files
    assert_same_batches([*seen, *batches], expected)


def test_the_step_really_runs_on_what_the_loader_yields(folder):
    shapes = []
    loader = images(folder, fields=("image", "label"))
    report = fl.profile(loader, lambda batch: shapes.append([a.shape for a in batch]), **QUICK)
    assert shapes == [[(4, 3, 16, 16), (4,)]] * report.step_calls
    assert f"really ran, {len(shapes):,} times" in str(report)


def test_a_step_may_take_its_batch_apart(folder):
    assert fl.profile(images(folder), lambda batch: batch.pop("image"), **QUICK).step_calls > 9


def test_every_rank_takes_the_same_number_of_steps():
    def calls(rank, work, **arguments):
        loader = fl.Loader(Dataset(work), batch_size=1, rank=rank, world_size=2)
        return fl.plan(loader, lambda batch: None, **arguments, **QUICK).profile.step_calls

    assert calls(0, lambda: None) == calls(1, lambda: time.sleep(0.001), cold=True)


def test_an_error_of_the_step_comes_through_and_leaves_no_thread(folder):
    before = set(os.listdir("/proc/self/task"))
    with pytest.raises(ZeroDivisionError) as raised:
        fl.profile(images(folder), lambda batch: 1 / 0, **QUICK)
    wait_until(lambda: workers() <= before)
    assert raised.traceback  # It has kept the trial loaders alive until here.


def test_a_padded_batch_keeps_its_shape():
    sizes = set()
    loader = fl.Loader(numbers(3), batch_size=8, last="pad")
    fl.profile(loader, lambda batch: sizes.add(len(batch["index"])), **QUICK)
    assert sizes == {8}


@pytest.mark.parametrize("has_bad_samples", [False, True])
def test_with_one_thread_a_dataset_is_never_called_concurrently(has_bad_samples):
    lock, clashes = threading.Lock(), []

    class Unsafe(Dataset):
        def __getitem__(self, index):
            if lock.acquire(blocking=False):
                time.sleep(0.002)
                lock.release()
            else:
                clashes.append(index)
            return None if has_bad_samples and index % 3 == 1 else {"number": index}

    source = fl.PythonDataset(Unsafe(), processes=False)
    plan = fl.plan(fl.Loader(source, batch_size=2, threads=1), step_ms=0, **QUICK)
    assert not clashes
    assert "never called concurrently" in str(plan)


def test_buckets_and_prepared_sources(folder, tmp_path):
    prepared = fl.prepare(fl.ImageFolder(folder), TRAINING, tmp_path)
    loader = fl.Loader(prepared, TRAINING, batch_size=4, sampler=fl.Buckets())
    report = fl.profile(loader, step_ms=0, **QUICK)
    assert [row.name for row in report.operators][:2] == ["read", "RandomResizedCrop"]
    assert report.predict(gpu_from=0) == report.predict(gpu_from=1)
    assert (
        "is a prepared set; give a spec" in cli("profile", tmp_path, "--step-ms", 1, code=2).stderr
    )


@pytest.mark.parametrize("crop", [[], [fl.RandomCropAudio(seconds=0.1)]])
def test_audio_that_is_long_enough_to_be_read_lazily(crop, tmp_path):
    make_clips(tmp_path, [0.2, 20])
    ops = [fl.DecodeAudio(16000), *crop, fl.MelSpectrogram(n_mels=20), fl.PadBatch()]
    loader = fl.Loader(fl.AudioFolder(tmp_path, labeled=False), ops, batch_size=2)
    read, decode, *_ = fl.plan(loader, step_ms=0, **QUICK).profile.operators
    assert read.bytes_out == pytest.approx(10.1 * 48000 * 2, abs=100)
    assert decode.bytes_out == pytest.approx(10.1 * 16000 * 4, abs=100)


def test_cold_reads_come_from_the_disk(tmp_path):
    path = write(tmp_path / "a/0.jpg", os.urandom(1 << 20))
    source = fl.ImageFolder(tmp_path)

    def bytes_from_disk():
        before = machine.bytes_read_from_disks()
        source[0]
        return (machine.bytes_read_from_disks() or 0) - (before or 0)

    with open(path) as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if bytes_from_disk() == 0:
        pytest.skip("this file system has no disk that the kernel counts")
    assert bytes_from_disk() == 0
    with cold_reads(True):
        assert min(bytes_from_disk(), bytes_from_disk()) >= 1 << 20
    assert bytes_from_disk() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either step"),
        ({"step": print, "step_ms": 1}, "either step"),
        ({"step": 0.05}, "give step_ms="),
        ({"step_ms": -1}, "step_ms must be a number"),
        ({"step_ms": float("nan")}, "step_ms must be a number"),
        ({"step_ms": 1, "seconds": 0}, "seconds must be a number, more than 0"),
        ({"step_ms": 1, "steps": 1.5}, "steps must be an integer"),
        ({"step_ms": 1, "cold": "yes"}, "True or False"),
        ({"step_ms": 1, "batch_size": 3}, "its own batch_size"),
        ({"step_ms": 1, "loader": 7}, "an iterable of batches, got 7"),
        ({"step_ms": 1, "loader": "photos"}, "make a Loader of it"),
        ({"step_ms": 1, "loader": fl.Arrays(x=np.zeros(2))}, "make a Loader of it"),
        ({"step_ms": 1, "loader": []}, "no batch left"),
        ({"step_ms": 1, "loader": fl.Loader(numbers(1), batch_size=2, last="drop")}, "no batch"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.profile(**{"loader": fl.Loader(numbers(4), batch_size=2)} | arguments)


@pytest.mark.parametrize(
    "arguments",
    [{"threads": 0}, {"cache": 1.5}, {"cache": "lots"}, {"gpu_speedup": 0}, {"gpu_from": 5}],
)
def test_bad_predictions(report, arguments):
    with pytest.raises(fl.ConfigError, match=f"predict: {next(iter(arguments))} must be"):
        report.predict(**arguments)


def test_the_batch_size_of_other_iterables():
    views = [[[np.zeros((7, 2))] * 2, np.zeros(7)]]
    assert fl.profile(views, step_ms=0, seconds=0.01).batch_size == 7
    said = str(fl.profile(itertools.count(), step_ms=0, **QUICK))
    assert ("are gone from it" in said, "rates count batches" in said) == (True, True)


@pytest.mark.frameworks
def test_the_loaders_of_pytorch_and_tensorflow(tmp_path):
    import tensorflow as tf
    import torch

    pairs = [(torch.zeros(2), number) for number in range(12)]
    for batches, step in [
        (torch.utils.data.DataLoader(pairs, batch_size=6), lambda batch: batch[0].sum()),
        (tf.data.Dataset.range(12).batch(6), tf.reduce_sum),
    ]:
        report = fl.profile(batches, step, **QUICK)
        report.save_html(tmp_path / "page.html")
        assert (report.batch_size, report.in_memory_rate) == (6, None)
        assert type(batches).__name__ in (tmp_path / "page.html").read_text()


def test_json(report, tmp_path):
    report.save_json(tmp_path / "report.json")
    saved = json.loads((tmp_path / "report.json").read_text())
    assert saved == report.to_dict()
    assert (saved["version"], saved["rate"]) == (1, report.rate)
    assert str(report).endswith(saved["verdict"])


def test_the_trace_has_no_slices_that_overlap(folder, tmp_path):
    fl.profile(images(folder), step_ms=1, steps=30, **QUICK).save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = sorted((e["tid"], e["ts"], e["dur"], e["name"]) for e in events if e["ph"] == "X")
    assert {name for *_, name in slices} >= {"wait", "step", "read", "pixels", "batch"}
    assert {tid for tid, *_ in slices} == {e["tid"] for e in events if e["name"] == "thread_name"}
    for (tid, start, length, _), (other, following, *_) in itertools.pairwise(slices):
        assert tid != other or start + length <= following + 1e-6


def test_file_names_in_the_page_stay_text(tmp_path):
    name = "<img src=x onerror='a()'>&amp;\"<script>"
    root = make_folder(tmp_path / name, 5)
    write(next(root.iterdir()) / os.fsdecode(b"<b>bad\xff.jpg"), b"no image")
    fl.profile(images(root, batch_size=3), step_ms=0, **QUICK).save_html(tmp_path / "page.html")

    tags, texts = {}, []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.setdefault(tag, []).extend(attributes)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert not {"img", "script", "b", "link", "a"} & set(tags)
    assert not any(key in ("src", "href") for pairs in tags.values() for key, _ in pairs)
    assert sum(name in text for text in texts) > 1
    assert any("<b>bad\\xff.jpg" in text for text in texts)


_NVML = """
#include <string.h>
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** gpu) { *gpu = gpu; return index; }
int nvmlDeviceGetName(void* gpu, char* name, unsigned size) { strcpy(name, "Mock"); return 0; }
struct Use { unsigned gpu, memory; };
int nvmlDeviceGetUtilizationRates(void* gpu, struct Use* use) {
  *use = (struct Use){40, 7};
  return 0;
}
struct Memory { unsigned long long total, free, used; };
int nvmlDeviceGetMemoryInfo(void* gpu, struct Memory* memory) {
  *memory = (struct Memory){8e9, 1e9, 7e9};
  return 0;
}
"""


def test_a_gpus_use_comes_from_its_driver(folder, tmp_path):
    library = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libnvidia-ml.so.1"]
    subprocess.run(library, input=_NVML, text=True, check=True)
    program = """
        import sys, feedline as fl
        ops = [fl.DecodeImage(), fl.RandomResizedCrop(8)]
        loader = fl.Loader(fl.ImageFolder(sys.argv[1]), ops, batch_size=4)
        plan = fl.plan(loader, step_ms=0, seconds=0.3)
        print(plan, plan.profile)
    """
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    said = subprocess.check_output(python_command(program, folder), env=environment, text=True)
    assert "GPU 0: Mock busy: 40%, 7 GB used" in said
    assert ", in 1 GB" in said


def test_the_command_takes_a_folder_a_spec_or_a_python_file(folder, tmp_path):
    def profile(*arguments):
        return json.loads(cli("profile", *arguments, "--seconds=0.2", "--json").stdout)

    assert "96 samples" in profile()["subject"]
    outputs = [f"--html={tmp_path}/page.html", f"--trace={tmp_path}/trace.json"]
    facts = profile(folder, "--step-ms=1", "--batch-size=5", *outputs)
    assert facts["batch_size"] == 5
    assert html.escape(facts["verdict"]) in (tmp_path / "page.html").read_text()
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]

    spec = write(tmp_path / "a.json", json.dumps(images(folder, fields=["image"]).spec()).encode())
    program = f"""
import feedline as fl
loader = fl.Loader.from_spec({str(spec)!r}, batch_size=3)
def step(batch): (image,) = batch; print("trained")
def other(batch): assert isinstance(batch, tuple)
if __name__ == "__main__": raise SystemExit("training has begun")
"""
    file = write(tmp_path / "train.py", program.encode())
    facts = profile(file, "--threads=1")
    assert (facts["batch_size"], facts["threads"], "really ran" in facts["notes"][0]) == (
        3,
        1,
        True,
    )
    assert profile(spec, f"--step={file}:other")["batch_size"] == 4


def test_the_command_says_what_is_missing(folder, tmp_path):
    file = write(tmp_path / "train.py", b"loader = [1]")
    for arguments, message in [
        ([folder], "--step-ms"),
        ([file], "has no `step`"),
        ([tmp_path / "no.py"], "no Python file"),
        ([file, "--step-ms=1", f"--html={tmp_path}/no/page.html"], "a folder that exists"),
        ([file, "--step-ms=1", f"--trace={file}"], "would overwrite"),
    ]:
        assert message in cli("profile", *arguments, code=2).stderr
