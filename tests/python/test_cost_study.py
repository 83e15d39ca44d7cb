"""The arithmetic of the cost study, on round numbers that can be worked by hand."""

import dataclasses
import json
import re
import sys

import pytest
from helpers import CHECKOUT
from pytest import approx  # noqa: PT013

import feedline as fl
from studies.cost import __main__ as cost
from studies.cost import break_even, model
from studies.cost import tables as cost_tables
from studies.cost.figures import Input
from studies.cost.inputs import ASSUMED, MEASURED, SOURCES, Site, Workload
from studies.cost.measure import pipelines
from studies.cost.study import Study


def case(dali_rate=250, **sizes):
    return {
        "measured": {
            "cpu_samples_per_core_second": 1000,
            "dali_samples_per_core_second": dali_rate,
            "host_seconds": 200e-6,
        },
        "modelled": {
            "samples_per_second": {"20_dimms": {"low": 2000, "high": 10_000}},
            "sdk_copy_seconds": {"low": 300e-6, "high": 1800e-6},
        },
        "sizes": {"file_bytes": 100e3, "prepared_bytes": 200e3, **sizes},
    }


MEASUREMENTS = {
    "cpu": "an abacus",
    "dali": "0.0",
    "cases": {
        "decode": case(dali_rate=500),
        "classification": case(),
        "detection": case(file_bytes=300e3),
        "audio": case(clip_seconds=3),
    },
}
PIPELINES = pipelines(MEASUREMENTS)
# A server costs 16 + 1 + 1 = 18 dollars an hour, has 20 cores for loading, and caches half.
PRICES = fl.Prices(gpu=2, core=0.04, memory_gb=0.002, pim_dimm=0.09)
SITE = Site(
    cores=25,
    trainer_cores=5,
    core_speed=1,
    memory_gb=500,
    cache_fraction=1,
    model_speed=1,
    scaling_efficiency=1,
    storage_a_server=1,
    storage_in_all=5,
    network_gbit=8,
    hardware_decoded=0.25,
    ray_receive_us=400,
    ray_send_us=200,
    ray_prepare_us=2000,
    ray_image_kb=100,
    worker_memory_gb=4,
    dimm_watts=20,
    kwh_price=0.1,
    dimm_years=1,
)


@pytest.fixture(autouse=True)
def page_cache_hits(monkeypatch):
    monkeypatch.setattr(model, "PAGE_CACHE_HITS", {0.5: 0.2})


def job(servers=1, name="classification", **changes):
    workload = Workload(10_000, 1000, utterance_seconds=12 if name == "audio" else None)
    site = dataclasses.replace(SITE, **changes)
    return model.Job(PIPELINES[name], workload, site, PRICES, servers)


def outcomes(*arguments, **changes):
    return model.compare(job(*arguments, **changes), PIPELINES["classification"])


@pytest.mark.parametrize(
    ("servers", "approach", "rate", "busy", "limit", "dollars_an_hour", "added"),
    [
        (1, "DALI on CPUs", 20 / 0.004, 0.5, "cores", 18, None),
        (1, "DALI on CPUs, CoorDL", 5000, 0.5, "cores", 18, None),
        (1, "DALI, more CPUs", 10_000, 1, "GPUs", 18 + 20 * 0.04, (20, "cores")),
        (1, "DALI, more GPUs", 10_000, 0.5, "cores", 36, (8, "GPUs")),
        (1, "DALI on GPUs", 10_000, 1, "GPUs", 18, None),
        (1, "feedline on CPUs", 10_000, 1, "GPUs", 18, None),
        (1, "feedline, Ray", 1e9 / 200e3, 0.5, "network", 18 + 6 * 0.048, (6, "workers")),
        (100, "DALI on CPUs", 5e9 / 50.3e3, 5 / 50.3, "storage", 1800, None),
        (100, "DALI, more CPUs", 5e9 / 50.3e3, 5 / 50.3, "storage", 1800, (0, "cores")),
        (100, "DALI, more GPUs", 5e9 / 50.3e3, 5 / 50.3, "storage", 1800, (0, "GPUs")),
        (100, "DALI on CPUs, CoorDL", 500_000, 0.5, "cores", 1800, None),
        (100, "DALI on GPUs, CoorDL", 1e6, 1, "GPUs", 1800, None),
        (100, "feedline on CPUs", 5e9 / 50e3, 0.1, "storage", 1800, None),
        (100, "feedline, Ray", 500_000, 0.5, "network", 1800 + 600 * 0.048, (600, "workers")),
    ],
)
def test_an_approach(servers, approach, rate, busy, limit, dollars_an_hour, added):
    [outcome] = outcomes(servers)[approach]
    assert outcome == (approx(rate), approx(busy), limit, approx(dollars_an_hour), added)
    assert outcome.dollars_a_million == approx(dollars_an_hour / (rate * 0.0036))


def test_dpus_give_a_range():
    low, high = outcomes()["feedline, DPUs"]
    assert (low.rate, low.limit, low.dollars_a_million) == (2000, "DPUs", approx(2.75))
    assert (high.rate, high.dollars_a_million) == (10_000, approx(0.55))
    low, high = outcomes(cores=7)["feedline, DPUs"]
    assert (low.rate, high.rate) == approx((2 / 0.002, 2 / 0.0005))


def test_caches():
    assert model.page_cache(job()) == approx((0.8, 0))
    assert model.page_cache(job(memory_gb=750)) == approx((0.4, 0))
    assert model.page_cache(job(3)) == approx((0.6, 0))
    assert model.non_evicting_cache(job(3)) == (0.5, 0)
    assert model.partitioned_cache(job(3, memory_gb=200)) == approx((0.4, 0.4))
    for cache in (model.page_cache, model.non_evicting_cache, model.partitioned_cache):
        assert cache(job(3, memory_gb=5000)) == (0, 0)


def test_the_gpus_rate():
    assert job(4, scaling_efficiency=0.5).gpu_rate == 10_000
    assert job(name="audio").gpu_rate == 40_000


def test_dali_on_gpus_leaves_part_of_the_decoding_to_the_host():
    assert model.dali_on_gpus(job(cores=8)).rate == approx(3 / 0.0015)
    assert model.dali_on_gpus(job(name="detection", cores=14)).rate == approx(9 / 0.0045)
    assert "DALI on GPUs" not in outcomes(name="audio")


def test_the_break_even_price():
    low, high = job().pipeline.dpus
    # At best a DIMM makes 500 samples a second and saves 0.5 ms on each: a quarter of a core.
    assert break_even.by_cores_saved(job(), high, 0.001) == approx(0.01)
    assert break_even.by_cores_saved(job(), low, 0.001) == approx(-0.004)
    assert break_even.on_the_server(job()) == approx([18 * (0.2 - 1) / 20, 0])
    assert break_even.purchase_price(0.01, SITE) == approx((0.01 - 0.002) * 8760)


@pytest.mark.parametrize("end", [0, 1])
def test_at_that_price_both_cost_the_same(end):
    short_of_cores = job(cores=9)
    price = break_even.on_the_server(short_of_cores)[end]
    outcome = model.with_dpus(short_of_cores)[end]
    dollars = outcome.dollars_an_hour + 20 * (price - PRICES.pim_dimm)
    assert (price > 0) == (end == 1)
    assert outcome._replace(dollars_an_hour=dollars).dollars_a_million == approx(
        model.feedline(short_of_cores).dollars_a_million
    )


def test_arithmetic_keeps_the_sources():
    measured, assumed = Input(2, MEASURED), Input(4, ASSUMED)
    result = 1 - 1 / measured * assumed
    assert (measured.label, assumed.label, result.label) == ("measured", "assumed", "modelled")
    assert (result, result.sources) == (-1, {MEASURED, ASSUMED})


def test_every_cell_has_a_label_and_a_source():
    letters = "".join(source.letter for source in SOURCES)
    label = rf".+ <sub>(measured|modelled|quoted|assumed) [{letters}]+</sub>"
    tables = cost_tables.tables(Study(PIPELINES, PRICES))
    del tables["sources"]
    for name, text in tables.items():
        rows = [row for table in text.split("\n\n") for row in table.splitlines()[2:]]
        cells = [cell.strip() for row in rows for cell in row.split("|")[2:-1] if cell.strip()]
        assert len(cells) >= len(rows) > 0
        assert [cell for cell in cells if not re.fullmatch(label, cell)] == []
        if name not in ("samples", "inputs"):
            assert all("<sub>modelled" in cell for cell in cells)
    assert "| feedline, µs | 1,000 <sub>measured H</sub> |" in tables["samples"]


def test_the_page_has_a_place_for_every_table():
    tables = cost_tables.tables(Study(PIPELINES, PRICES))
    page = cost_tables.fill_page((CHECKOUT / "studies/cost/README.md").read_text(), tables)
    assert all(table in page for table in tables.values())
    assert cost_tables.fill_page(page, tables) == page


def test_the_page_shows_the_current_inputs_and_sources():
    tables = cost_tables.tables(Study(PIPELINES, fl.Prices()))
    page = (CHECKOUT / "studies/cost/README.md").read_text()
    assert tables["inputs"] in page
    assert tables["sources"] in page


def test_the_command_redoes_it_from_saved_measurements(tmp_path, monkeypatch, capsys):
    (tmp_path / "saved.json").write_text(json.dumps(MEASUREMENTS))
    (tmp_path / "prices.json").write_text('{"gpu": 7.25}')
    monkeypatch.chdir(tmp_path)
    options = ["--saved", "saved.json", "--prices", "prices.json", "--out", "out"]
    monkeypatch.setattr(sys, "argv", ["cost.py", *options])
    cost.main()
    assert "| dollars an hour for a GPU | 7.25 (assumed F) |" in capsys.readouterr().out
    assert "an abacus" in (tmp_path / "out/cost.md").read_text()
    assert ">feedline, DPUs</text>" in (tmp_path / "out/cost.svg").read_text()
