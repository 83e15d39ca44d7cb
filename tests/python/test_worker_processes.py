"""Python datasets and Maps in worker processes."""

import concurrent.futures
import itertools
import multiprocessing
import os
import pickle
import random
import socket
import sqlite3
import threading
import time

import numpy as np
import pytest
from helpers import AUGMENT, assert_same_batches, indices, numbers, run_python
from python_steps import Dataset, column, draw, in_processes, with_pid
from sounds import encode, sound

import feedline as fl


class TestWhereCodeRuns:
    def test_a_bare_dataset_runs_in_several_processes_at_once(self):
        both = multiprocessing.get_context("fork").Barrier(2, timeout=60)
        loader = fl.Loader(
            Dataset(lambda _: (both.wait(), os.getpid())[1], 2), batch_size=2, threads=2
        )
        assert len(set(column(loader)) - {os.getpid()}) == 2
        assert "Dataset: read in worker processes" in loader.explain()
        assert loader.stats()["processes"] == 2

    @pytest.mark.parametrize(
        ("declared", "is_here"),
        [
            ({"thread_safe": True}, True),
            ({"processes": False}, True),
            ({"pure": True}, False),
            ({"thread_safe": True, "processes": True}, False),
        ],
    )
    def test_declarations_decide_and_survive_pickling(self, declared, is_here):
        source = pickle.loads(pickle.dumps(fl.PythonDataset(Dataset(_pid), **declared)))
        assert {pid == os.getpid() for pid in column(fl.Loader(source, batch_size=8))} == {is_here}

    def test_the_statistics_count_the_workers_time(self):
        nap = fl.Map(lambda sample: time.sleep(0.01) or sample)
        source = Dataset(lambda _: time.sleep(0.01) or 0, 4)
        list(loader := fl.Loader(source, [in_processes(nap)], batch_size=4))
        assert min(loader.stats()["read_seconds"], loader.stats()["operator_seconds"]) >= 0.04

    def test_each_part_of_a_concat_has_its_own_place(self):
        parts = [Dataset(_pid, 4), fl.PythonDataset(Dataset(_pid, 4), thread_safe=True)]
        pids = column(fl.Loader(fl.Subset(fl.Concat(parts), [7, 0, 5, 2]), batch_size=4))
        assert [pid == os.getpid() for pid in pids] == [True, False, True, False]

    def test_only_the_steps_within_on_leave_the_process(self):
        def note(name):
            return fl.Map(lambda sample: sample | {name: os.getpid()})

        ops = [note("a"), in_processes(note("b")), note("c"), in_processes(note("d"))]
        (batch,) = loader = fl.Loader(numbers(8), ops, batch_size=8)
        assert [(batch[name] == os.getpid()).sum() for name in "abcd"] == [8, 0, 8, 0]
        assert (loader.stats()["offloaded"], loader.stats()["fallbacks"]) == (8, 0)

    @pytest.mark.parametrize(
        "kind", ["socket", "pool", "iterator", "log", "SQLite", "thread", "declared"]
    )
    def test_a_dataset_stays_if_it_holds_what_cannot_cross_a_fork(self, kind, tmp_path):
        release = threading.Lock()
        with (
            release,
            socket.socket(socket.AF_UNIX) as unconnected,
            concurrent.futures.ThreadPoolExecutor(1) as pool,
            open(tmp_path / "log", "w") as log,
        ):
            (thread := threading.Thread(target=release.acquire)).start()
            held, why = {
                "socket": (unconnected, "a socket"),
                "pool": (pool, "a pool"),
                "iterator": (itertools.count(), "an iterator"),
                "log": (log, "a file that is open for writing"),
                "SQLite": (sqlite3.connect(":memory:", check_same_thread=False), "an SQLite"),
                "thread": (thread, "a running thread"),
                "declared": (fl.PythonDataset([0], processes=False), "a dataset with processes"),
            }[kind]
            dataset = Dataset(_pid)
            dataset.clients = {"default": [held]}
            loader = fl.Loader(dataset, batch_size=8)
            assert set(column(loader)) == {os.getpid()}
            assert f"one thread of this process, since it holds {why}" in loader.explain()
            dataset.clients = {}
            assert os.getpid() not in column(loader)

    def test_a_global_that_the_dataset_names_counts_as_held(self, monkeypatch):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            monkeypatch.setitem(globals(), "POOL", pool)
            dataset = Dataset(lambda index: POOL.submit(abs, -index).result())  # noqa: F821
            assert dataset[3]["value"] == 3
            assert column(fl.Loader(dataset, batch_size=8, timeout=60)) == list(range(32))

    def test_a_connection_of_the_main_thread_can_be_read_but_not_written(self, tmp_path):
        database = sqlite3.connect(tmp_path / "labels.db")
        with database:
            database.execute("create table labels (value)")
            database.executemany("insert into labels values (?)", [[3 * n] for n in range(32)])
        query = "select value from labels where rowid = ? + 1"
        dataset = Dataset(lambda index: database.execute(query, [index]).fetchone()[0])
        assert column(fl.Loader(dataset, batch_size=8)) == list(range(0, 96, 3))
        query = "delete from labels where rowid = ?"
        with pytest.raises(fl.DataError, match="readonly"):
            list(fl.Loader(dataset, batch_size=8))
        database.close()

    def test_a_loader_within_a_worker_starts_no_processes(self):
        def inner_pids(_):
            return set(column(fl.Loader(Dataset(_pid, 4), batch_size=2))) == {os.getpid()}

        assert all(column(fl.Loader(Dataset(inner_pids, 4), batch_size=2)))

    def test_a_loader_within_a_daemon_gives_the_same_draws_without_processes(self):
        def load():
            return column(fl.Loader(Dataset(lambda _: [*draw(0), os.getpid()], 4), batch_size=2))

        context = multiprocessing.get_context("fork")
        results = context.SimpleQueue()
        (daemon := context.Process(target=lambda: results.put(load()), daemon=True)).start()
        assert results.get() == [[*row[:-1], daemon.pid] for row in load()]
        daemon.join()

    def test_a_managers_dict_reaches_the_trainer(self):
        with multiprocessing.get_context("fork").Manager() as manager:
            seen = manager.dict(first=0)
            dataset = Dataset(lambda index: seen.setdefault(index, index), 200)
            assert len(seen) == 1  # The trainer now has a connection, which no worker may use.
            assert column(fl.Loader(dataset, batch_size=8, threads=3)) == list(range(200))
            assert len(seen) == 201

    def test_workers_of_pure_code_serve_every_epoch(self):
        for pure, expected in [(True, 1), (False, 3)]:
            ops = [in_processes(fl.Map(with_pid, pure=pure), workers=1)]
            loader = fl.Loader(numbers(8), ops, batch_size=4)
            assert len({pid for _ in range(3) for pid in column(loader, "pid")}) == expected

    @pytest.mark.parametrize("look", [fl.Loader.peek, lambda loader: next(iter(loader))])
    def test_a_look_leaves_no_stale_batch(self, look):
        loader = fl.Loader(Dataset(lambda _: scale), batch_size=4)
        scale = 1
        assert look(loader)["value"].tolist() == [1] * 4
        scale = 2
        assert column(loader) == [2] * 32

    @pytest.mark.parametrize("workers", [0, 1.5, "two"])
    def test_the_number_of_workers_is_checked(self, workers):
        with pytest.raises(fl.ConfigError, match="Processes: workers"):
            fl.Processes(workers)


def _pid(_):
    return os.getpid()


class TestSeeds:
    def test_draws_depend_on_the_seed_epoch_and_position_alone(self):
        def epochs(source, **settings):
            loader = fl.Loader(source, **{"batch_size": 4, "shuffle": True} | settings)
            return column(loader) + column(loader)

        expected = epochs(Dataset(draw), threads=1)
        assert np.unique(expected).size == 2 * 32 * 4
        assert epochs(Dataset(draw), threads=3, batch_size=5) == expected
        assert epochs(fl.PythonDataset(Dataset(draw), processes=False)) == expected
        assert not np.isin(epochs(Dataset(draw), seed=1), expected).any()

    def test_a_map_draws_the_same_within_on_and_apart_from_the_dataset(self):
        step = fl.Map(lambda sample: sample | {"again": draw(0)})
        batches = list(fl.Loader(Dataset(draw), [in_processes(step)], batch_size=8))
        assert_same_batches(fl.Loader(Dataset(draw), [step], batch_size=8), batches)
        assert not np.isin(column(batches, "again"), column(batches)).any()

    @pytest.mark.parametrize("processes", [True, False])
    def test_the_models_generators_are_left_alone(self, processes):
        def model_draws(batches):
            random.seed(1)
            np.random.seed(1)
            return [draw(0) for _ in batches]

        source = fl.PythonDataset(Dataset(draw), processes=processes)
        assert model_draws(fl.Loader(source, batch_size=4)) == model_draws(range(8))

    def test_resuming_gives_the_same_draws(self):
        loader = fl.Loader(Dataset(draw), batch_size=4, shuffle=True, threads=2)
        batches = iter(loader)
        for _ in range(3):
            next(batches)
        resumed = loader.replace(threads=3)
        resumed.load_state_dict(loader.state_dict())
        assert_same_batches(resumed, batches)

    @pytest.mark.parametrize("make", [random.Random, np.random.RandomState, np.random.default_rng])
    def test_generators_that_the_dataset_holds_are_seeded_too(self, make):
        for_image, for_mask, other = make(0), make(0), make(1)
        dataset = Dataset(lambda _: [for_image.random(), for_mask.random(), other.random()])
        loader = fl.Loader(dataset, batch_size=4, threads=2)
        values = np.array(column(loader) + column(loader))
        assert (values[:, 0] == values[:, 1]).all()
        assert np.unique(values).size == 2 * 64
        assert column(fl.Loader(dataset, batch_size=4, threads=1)) == values[:32].tolist()

    def test_substitutes_are_seeded_and_made_in_workers(self):
        trainer = os.getpid()
        dataset = Dataset(lambda index: [*draw(0), 1 / (index % 8), os.getpid() == trainer])
        with pytest.warns(UserWarning, match="replaced"):
            one, three = (
                list(fl.Loader(dataset, batch_size=4, on_error="replace", threads=threads))
                for threads in (1, 3)
            )
        assert_same_batches(one, three)
        assert indices(one).count(-1) == 4
        assert not np.array(column(one))[:, -1].any()

    @pytest.mark.frameworks
    def test_a_dataset_may_be_the_first_to_import_torch(self):
        program = """
            import feedline as fl
            def seed(_):
                import torch
                return {"seed": torch.initial_seed()}
            ops = [fl.On(fl.Processes(1), [fl.Map(seed)])]
            for _ in range(2):
                print(fl.Loader([{"n": 0}], ops, batch_size=1, seed=0).peek()["seed"])
                import torch
        """
        imported_in_worker, imported_before = run_python(program).split()
        assert imported_in_worker == imported_before

    @pytest.mark.frameworks
    def test_torchvision_transforms(self, folder):
        import torch
        from torchvision import datasets, transforms

        torch.rand(300, 300).mm(torch.rand(300, 300))  # This starts the trainer's thread pool.
        recipe = [transforms.RandomResizedCrop(16), transforms.ToTensor()]
        dataset = datasets.ImageFolder(
            folder, transforms.Compose(recipe), lambda _: torch.get_num_threads()
        )
        state = torch.get_rng_state()
        one, two = (fl.Loader(dataset, batch_size=4, threads=threads) for threads in (1, 2))
        first = list(one)
        assert_same_batches(two, first)
        assert not np.array_equal(next(iter(one))["image"], first[0]["image"])
        assert set(column(first, "label")) == {1}
        assert torch.equal(torch.get_rng_state(), state)


INVERT = fl.Map(lambda image: 255 - image, "image", pure=True)
NOISE = fl.Map(lambda image, rng: image ^ np.uint8(rng.integers(8)), "image", rng=True, pure=True)
RELABEL = fl.Map(lambda label: label + 1, "label", pure=True)


class TestSameBytes:
    @pytest.mark.parametrize(
        "steps",
        [
            [*AUGMENT, NOISE, fl.RandomApply([INVERT]), fl.ToTensor()],
            [fl.DecodeImage(), INVERT, fl.Resize(20), fl.ColorJitter(0.4, 0.4), fl.ToTensor()],
            [fl.DecodeImage(dct_scaling=True), RELABEL, fl.Resize((8, 8)), NOISE],
        ],
        ids=["training", "any size", "scaled decode"],
    )
    def test_any_run_of_steps_may_move(self, folder, steps):
        def batches(ops):
            return fl.Loader(fl.ImageFolder(folder), ops, batch_size=12, shuffle=True)

        expected = list(batches(steps))
        for begin, end in itertools.combinations(range(len(steps) + 1), 2):
            ops = [*steps[:begin], in_processes(*steps[begin:end]), *steps[end:]]
            assert_same_batches(batches(ops), expected)

    def test_audio_that_is_cropped_later(self):
        clips = [
            {"audio": encode(sound(40_000, seed=seed), format="OGG"), "label": seed}
            for seed in range(4)
        ]
        gain = fl.Map(lambda sample: with_pid(sample) | {"audio": sample["audio"] / 2}, pure=True)
        steps = [fl.DecodeAudio(), gain, fl.RandomCropAudio(100), fl.Drop("pid")]
        expected = list(fl.Loader(clips, steps, batch_size=4))
        for begin, end in [(0, 1), (1, 2)]:
            ops = [*steps[:begin], in_processes(*steps[begin:end]), *steps[end:]]
            assert_same_batches(loader := fl.Loader(clips, ops, batch_size=4), expected)
            assert loader.stats()["fallbacks"] == 0

    @pytest.mark.parametrize("after", [None, "Map"])
    def test_the_cache_keeps_what_workers_made(self, after):
        source = fl.PythonDataset(Dataset(lambda _: time.monotonic_ns()), pure=True)
        ops = [in_processes(fl.Map(with_pid, pure=True))]
        loader = fl.Loader(source, ops, batch_size=8, cache=fl.Cache("10MB", after=after))
        first = list(loader)
        assert column(loader) == column(first)
        assert os.getpid() not in column(first, "pid")
        assert loader.stats()["cache_hits"] == 32

    def test_a_spec_and_a_prepared_set_keep_the_place(self, folder, tmp_path):
        source, ops = fl.ImageFolder(folder), [in_processes(*AUGMENT)]
        expected = list(fl.Loader(source, AUGMENT, batch_size=12))
        loader = fl.Loader.from_spec(fl.Loader(source, ops, batch_size=12).spec())
        assert_same_batches(loader, expected)
        assert loader.stats()["processes"] == 2
        prepared = fl.prepare(source, ops, tmp_path / "set")
        assert_same_batches(fl.Loader(prepared, ops, batch_size=12), expected)

    def test_samples_may_be_larger_than_any_buffer(self):
        dataset = Dataset(lambda index: np.full(20_000_000, index, np.uint8), 2)
        ops = [fl.Map(lambda s: s, pure=True), in_processes(fl.Map(lambda a: a + 1, "value"))]
        (batch,) = fl.Loader(dataset, ops, batch_size=2)
        assert (batch["value"] == [[1], [2]]).all()

    @pytest.mark.parametrize("buffering", [0, -1])
    def test_each_worker_has_its_own_position_in_an_open_file(self, tmp_path, buffering):
        def read(index):
            file.seek(index * 10_000)
            both.wait()
            return file.read(1)[0]

        both = multiprocessing.get_context("fork").Barrier(2, timeout=60)
        (tmp_path / "labels").write_bytes(b"".join(bytes([n]) * 10_000 for n in range(2)))
        with open(tmp_path / "labels", "rb", buffering=buffering) as file:
            (tmp_path / "labels").unlink()
            assert column(fl.Loader(Dataset(read, 2), batch_size=2, threads=2)) == [0, 1]
            assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0
