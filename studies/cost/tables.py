"""The cost study's tables, in Markdown. Every cell ends in its label and its sources' letters."""

import re
from collections.abc import Callable, Sequence

from benchmarks.harness.tables import markdown_table
from feedline.cli.pim.text import rounded
from studies.cost import break_even
from studies.cost.figures import Figure, Input, modelled
from studies.cost.inputs import (
    PAGE_CACHE_HITS,
    PRICES,
    SOURCES,
    TABLE_GPUS,
    VARIANTS,
    WORKLOADS,
    Site,
)
from studies.cost.model import Job, Outcome, ray_seconds
from studies.cost.study import Study

_PRICED = {"gpu": "GPU", "core": "core", "memory_gb": "GB of memory", "pim_dimm": "DIMM"}


def number(value: float, digits: int = 3) -> str:
    return "-" * (value < 0) + rounded(abs(value), digits)


def _rough(value: float) -> str:
    return number(value, 2)


def _cell(figures: Sequence[Figure], write: Callable[[float], str] = number, then: str = "") -> str:
    """Formats one figure, or the range of several, with its label and its sources."""
    ends = dict.fromkeys(write(figure) for figure in (min(figures), max(figures)))
    letters = "".join(sorted({source.letter for figure in figures for source in figure.sources}))
    return f"{' to '.join(ends)}{then} <sub>{figures[0].label} {letters}</sub>"


def _outcome_cells(outcomes: list[Outcome]) -> list[str]:
    limits = " or ".join(dict.fromkeys(outcome.limit for outcome in outcomes))
    waiting = "" if limits == "GPUs" else f", {limits}"
    added = outcomes[0].added
    return [
        _cell([outcome.rate for outcome in outcomes]),
        _cell([outcome.utilisation for outcome in outcomes], "{:.0%}".format, waiting),
        _cell([outcome.dollars_a_million for outcome in outcomes]),
        _cell([added[0]], "{:,.0f}".format, f" {added[1]}") if added else "",
    ]


def _approaches(study: Study, name: str) -> str:
    columns = ["samples a second", "GPUs busy, limit", "dollars a million", "added"]
    return "\n\n".join(
        markdown_table(
            [f"{name}, {gpus:,} GPUs", *columns],
            (
                [approach, *_outcome_cells(found)]
                for approach, found in study.outcomes(name, gpus).items()
            ),
        )
        for gpus in TABLE_GPUS
    )


def _variants(study: Study) -> str:
    columns = [study.varied(variant) for variant in VARIANTS.values()]
    titles = [f"{title}, {variant.gpus:,} GPUs" for title, variant in VARIANTS.items()]
    rows = (
        [
            approach,
            *(_cell([one.dollars_a_million for one in column[approach]]) for column in columns),
        ]
        for approach in columns[0]
    )
    return markdown_table(["dollars a million", *titles], rows)


def _by_workload(study: Study, title: str, cells: Callable[[Job], dict[str, str]]) -> str:
    columns = [cells(study.job(name)) for name in WORKLOADS]
    rows = ([row, *(column[row] for column in columns)] for row in columns[0])
    return markdown_table([title, *WORKLOADS], rows)


def _break_even(job: Job) -> dict[str, str]:
    pipeline = job.pipeline

    def by_cores_saved(seconds: float) -> list[float]:
        return [break_even.by_cores_saved(job, one, seconds) for one in pipeline.dpus]

    best_case = by_cores_saved(pipeline.feedline_seconds)
    free_copies = [one._replace(host_seconds=pipeline.dpu_host_seconds) for one in pipeline.dpus]
    prices = {
        "by feedline's cores saved": best_case,
        "the same, if the SDK's copies were free": [
            break_even.by_cores_saved(job, one, pipeline.feedline_seconds) for one in free_copies
        ],
        "by DALI's cores saved": by_cores_saved(pipeline.dali_seconds),
        "on the 8-GPU server": break_even.on_the_server(job),
    }
    cells = {}
    for basis, hourly in prices.items():
        purchase = [break_even.purchase_price(price, job.site) for price in hourly]
        cells[f"{basis}: an hour"] = _cell(hourly, _rough)
        cells[f"{basis}: to buy"] = _cell(purchase, _rough)
    title = "how much faster DPUs must be to earn the assumed price, at best"
    best = max(best_case)
    if best > 0:
        return cells | {title: _cell([job.price("pim_dimm") / best], _rough, " times")}
    return cells | {title: _cell([best], lambda _: "no speed would do")}


def _per_sample(study: Study, job: Job) -> dict[str, str]:
    pipeline = job.pipeline
    receive, send = ray_seconds(pipeline, study.reference, job.site)

    def microseconds(*seconds: Figure) -> str:
        return _cell(seconds, lambda value: number(1e6 * value))

    def kilobytes(size: Figure) -> str:
        return _cell([size], lambda value: number(value / 1e3))

    decode = pipeline.dali_decode_seconds
    return {
        "feedline, µs": microseconds(pipeline.feedline_seconds),
        "DALI, µs": microseconds(pipeline.dali_seconds),
        "DALI's JPEG decoding alone, µs": microseconds(decode) if decode else "",
        "receiving from Ray, µs": microseconds(receive),
        "sending on Ray, µs": microseconds(send),
        "the host with DPUs, µs": microseconds(pipeline.dpu_host_seconds),
        "the same with the SDK's copies, µs": microseconds(
            *(one.host_seconds for one in pipeline.dpus)
        ),
        "a file, kB": kilobytes(pipeline.file_bytes),
        "a prepared sample, kB": kilobytes(pipeline.prepared_bytes),
        "a server's DPUs, samples a second": _cell([one.rate for one in pipeline.dpus], _rough),
        "a server's GPUs, samples a second": _cell([modelled(job.gpu_rate)]),
        "cores that keep them busy: feedline": _cell([job.gpu_rate * pipeline.feedline_seconds]),
        "cores that keep them busy: DALI": _cell([job.gpu_rate * pipeline.dali_seconds]),
    }


def _inputs(study: Study) -> str:
    groups = [*map(vars, WORKLOADS.values()), vars(Site()), PAGE_CACHE_HITS]
    groups += [variant.site | variant.workload for variant in VARIANTS.values()]
    inputs = [value for group in groups for value in group.values() if isinstance(value, Input)]
    inputs += [
        Input(getattr(study.prices, key), PRICES, f"dollars an hour for a {thing}")
        for key, thing in _PRICED.items()
    ]
    return markdown_table(
        ["input", "value"], ([one.what, _cell([one], "{:,g}".format)] for one in inputs)
    )


def tables(study: Study) -> dict[str, str]:
    return {name: _approaches(study, name) for name in WORKLOADS} | {
        "variants": _variants(study),
        "break-even": _by_workload(study, "a DIMM breaks even at, in dollars", _break_even),
        "samples": _by_workload(study, "quantity", lambda job: _per_sample(study, job)),
        "inputs": _inputs(study),
        "sources": markdown_table(["letter", "label", "source"], SOURCES, align="---"),
    }


def fill_page(page: str, made: dict[str, str]) -> str:
    """Replaces the text between `<!-- NAME -->` and `<!-- end -->`, for each table."""
    pattern = f"(<!-- ({'|'.join(made)}) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda at: f"{at[1]}\n{made[at[2]]}\n\n{at[3]}", page, flags=re.DOTALL)
