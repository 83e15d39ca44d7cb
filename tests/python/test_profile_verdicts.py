"""What the profiler concludes from given timings. No test here reads a real clock."""

import types

import numpy as np
import pytest
from given_times import MS, give_times

import feedline as fl
from feedline.diagnosis import iterable_profile, machine, timing, torch_loaders
from feedline.diagnosis.iterables import IterableTimings
from feedline.diagnosis.model import Work

WAITS, COMPUTES = Work(wait=10 * MS), Work(cpu=10 * MS, python=10 * MS)


class Dataset:
    def __len__(self):
        return 64

    def __getitem__(self, index):
        return {"number": index}


def mine(value):
    return value


def profile(source, ops=(), **settings):
    loader = fl.Loader(source, ops, batch_size=2, threads=1, **settings)
    return fl.profile(loader, step_ms=0, seconds=0.01)


@pytest.mark.parametrize(
    ("times", "limit", "culprit", "rate"),
    [
        ({"read": WAITS}, "fetch", "read", 100),
        ({"read": COMPUTES}, "python", "__getitem__", 100),
        ({"ops": {"Map(mine)": WAITS}}, "python", "Map(mine)", 100),
        ({"ops": {"Map(mine)": COMPUTES}}, "python", "Map(mine)", 100),
        ({"collate": 9 * MS}, "python", "collate", 100),
        ({"read": Work(wait=0.9 * MS)}, "model", "", 1000),
    ],
)
def test_it_names_the_limit(monkeypatch, times, limit, culprit, rate):
    give_times(monkeypatch, step=MS, **times)
    report = profile(Dataset(), [fl.Map(mine)], collate=mine)
    assert (report.bottleneck, culprit in report.verdict) == (limit, True)
    assert (report.rate, report.ideal_rate) == pytest.approx((rate, 1000), rel=1e-3)
    assert report.stall_fraction == pytest.approx(1 - report.rate / report.ideal_rate)
    assert report.stall_fraction == pytest.approx(report.fetch_stall + report.preparation_stall)
    assert report.predict() == pytest.approx(report.rate)


def test_it_names_the_slowest_operator_and_divides_the_stall(monkeypatch, folder):
    costs = {"DecodeImage": Work(2 * MS), "GaussianBlur": Work(5 * MS), "Resize": Work(MS)}
    give_times(monkeypatch, costs, read=Work(wait=2 * MS), step=MS)
    ops = [fl.DecodeImage(), fl.GaussianBlur(3), fl.Resize((8, 8))]
    report = profile(fl.ImageFolder(folder), ops)
    assert (report.bottleneck, "GaussianBlur" in report.verdict) == ("preparation", True)
    assert (report.fetch_stall, report.preparation_stall) == pytest.approx((0.2, 0.7))


def test_a_slow_model_is_the_limit_even_if_a_replayed_batch_is_quicker(monkeypatch):
    give_times(monkeypatch, step=75 * MS, replayed_step=5 * MS)
    assert profile(Dataset()).bottleneck == "model"


def test_a_cache_may_be_a_fraction_a_size_or_an_object(monkeypatch):
    give_times(monkeypatch, read=WAITS)
    report = profile(Dataset())
    half = 64 * 8 // 2
    assert report.predict(cache=0.5) == report.predict(cache=half) > report.predict(cache=False)
    assert report.predict(cache=fl.Cache(half)) == report.predict(cache=half)
    assert report.predict(cache=True) == report.predict(cache="1GB") > report.predict(cache=0.5)


@pytest.mark.parametrize(("load", "train", "limit"), [(9, 1, "input"), (0.5, 9.5, "model")])
def test_any_iterable_on_a_fake_clock(monkeypatch, load, train, limit):
    clock = types.SimpleNamespace(now=0.0, process_time=float, thread_time=float)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(timing, "time", clock)

    def spend(milliseconds):
        clock.now += milliseconds * MS

    class Batches:
        def __iter__(self):
            return (spend(load) or (np.zeros((5, 3)), "text") for _ in range(3))

    report = fl.profile(Batches(), lambda batch: spend(train))
    assert (report.bottleneck, report.batch_size, report.operators) == (limit, 5, [])
    assert (report.rate, report.ideal_rate) == pytest.approx((500, 5000 / train))
    assert report.predict() == pytest.approx(report.rate)
    with pytest.raises(fl.ConfigError, match="threads needs the profile of a feedline Loader"):
        report.predict(threads=2)


def test_a_dataset_that_computes_and_one_that_waits_get_their_own_figures_and_advice(monkeypatch):
    for work, said, unsaid in [(COMPUTES, "computes", "waits"), (WAITS, "waits", "computes")]:
        with monkeypatch.context() as patch:
            give_times(patch, read=work)
            report = profile(Dataset())
        assert report.operators[0].wait_seconds == pytest.approx(work.wait)
        assert f"__getitem__ {said} for 10.0 ms" in report.verdict
        (advice,) = report.advice
        assert (f"{said} for 10.0 ms" in advice, f"{unsaid} for" in advice) == (True, False)
        assert ("more worker processes" in advice) == (work is WAITS)


def test_python_scales_with_the_cores_only_in_worker_processes(monkeypatch):
    def gain(source, ops, costs=(), **times):
        with monkeypatch.context() as patch:
            give_times(patch, costs, **times)
            report = profile(source, ops)
        return report.predict(cores=4) / report.rate

    here = fl.PythonDataset(Dataset(), processes=False)
    assert gain(Dataset(), [], read=COMPUTES) == pytest.approx(4, rel=0.01)
    assert gain(here, [], read=COMPUTES) == pytest.approx(1, rel=0.01)
    ops, times = [fl.Map(mine)], {"Map(mine)": COMPUTES}
    assert gain(here, [fl.On(fl.Processes(), ops)], times) == pytest.approx(4, rel=0.01)
    assert gain(here, ops, times) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("noise", "is_advised"), [(0.1, True), (0.5, False)])
def test_no_advice_is_given_for_a_gain_within_the_noise(monkeypatch, noise, is_advised):
    give_times(monkeypatch, {"Map(mine)": Work(3 * MS)}, read=WAITS, noise=noise)
    advice = profile(Dataset(), [fl.Map(mine)]).advice
    assert any("Map(mine)" in each for each in advice) == is_advised
    assert any("__getitem__" in each for each in advice)


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("fetch", "collate", "limit", "advice"),
    [
        (COMPUTES, Work(), "python", "fl.DataLoader takes the same arguments"),
        (WAITS, Work(), "fetch", "A larger num_workers"),
        (Work(MS), COMPUTES, "python", "Python computes for 11.0 ms"),
        (Work(MS / 10), Work(), "input", ""),
    ],
)
def test_a_data_loader_gets_a_cause(monkeypatch, fetch, collate, limit, advice):
    import torch

    slow, ideal = (timing.Window(t, 0, 0, t, []) for t in (10 * MS, MS))
    found = IterableTimings(2, ideal, slow, slow, machine.Usage(), [])
    costs = torch_loaders.DatasetCosts(fetch, collate, 8, is_native=False, workers=1)
    monkeypatch.setattr(iterable_profile, "measure_iterable", lambda *_: found)
    monkeypatch.setattr(torch_loaders, "measure_dataset", lambda *_: costs)
    report = fl.profile(torch.utils.data.DataLoader(Dataset(), 2), step_ms=0)
    assert (report.bottleneck, report.operators[0].wait_seconds) == (limit, fetch.wait)
    assert (advice in " ".join(report.advice), bool(report.advice)) == (True, bool(advice))
