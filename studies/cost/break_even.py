"""The price at which a DIMM of DPUs costs as much as it saves. Prices are in dollars an hour."""

from studies.cost.inputs import Site
from studies.cost.measure import DIMMS, DpuEstimate
from studies.cost.model import Job, feedline, with_dpus

_HOURS_A_YEAR = 365 * 24


def by_cores_saved(job: Job, estimate: DpuEstimate, cpu_seconds: float) -> float:
    """The best case: the DIMM is never idle, no GPU waits for it, and freed cores cost nothing."""
    saved = (cpu_seconds - estimate.host_seconds) / job.site.core_speed
    return estimate.rate / DIMMS * saved * job.price("core")


def on_the_server(job: Job) -> list[float]:
    """For each estimate, the price at which a sample costs the same as on the server's CPUs."""
    plain = feedline(job)
    return [
        plain.dollars_an_hour * (outcome.rate / plain.rate - 1) / (job.servers * DIMMS)
        for outcome in with_dpus(job)
    ]


def power_cost(site: Site) -> float:
    return site.dimm_watts / 1000 * site.kwh_price


def purchase_price(price: float, site: Site) -> float:
    """Converts an hourly price to a purchase price: its sum over the DIMM's life, less power."""
    return (price - power_cost(site)) * site.dimm_years * _HOURS_A_YEAR
