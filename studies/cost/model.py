"""Models a cluster's rate and cost from one core's times. README.md gives the reasoning."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import feedline as fl
from studies.cost.figures import Figure, Input, modelled, round_up
from studies.cost.inputs import GPUS_A_SERVER, PAGE_CACHE_HITS, PRICES, Site, Workload
from studies.cost.measure import DIMMS, Pipeline


class Reads(NamedTuple):
    """The fractions of files that come from storage, and from other servers' memory."""

    storage: float
    peers: float = 0


class Outcome(NamedTuple):
    rate: Figure
    utilisation: Figure
    limit: str
    dollars_an_hour: Figure
    added: tuple[Figure, str] | None = None  # Extra hardware: a count, and its unit.

    @property
    def dollars_a_million(self) -> Figure:
        return self.dollars_an_hour / (self.rate * 3600) * 1e6


@dataclasses.dataclass(frozen=True)
class Job:
    """A training job: one workload on a number of servers."""

    pipeline: Pipeline
    workload: Workload
    site: Site
    prices: fl.Prices
    servers: int

    def price(self, name: str) -> Figure:
        return Input(getattr(self.prices, name), PRICES)

    @property
    def gpu_rate(self) -> float:
        """The samples a second that all the GPUs take when they never wait for the loader."""
        rate = self.workload.model_rate * self.site.model_speed
        if self.workload.utterance_seconds:
            rate *= self.workload.utterance_seconds / self.pipeline.clip_seconds
        return rate * self.servers * self.site.scaling_efficiency ** math.log2(self.servers)

    def fraction_that_fits(self, memory_gb: float) -> float:
        fraction = memory_gb * self.site.cache_fraction / self.workload.dataset_gb
        return modelled(min(fraction, 1), fraction)

    def run(
        self, seconds: float, reads: Reads, received_bytes: float = 0, dpu_rate: float = math.inf
    ) -> Outcome:
        """Finds the slowest stage, which sets the rate. `seconds` is a sample's CPU time."""
        site, servers, file_bytes = self.site, self.servers, self.pipeline.file_bytes
        storage = min(servers * site.storage_a_server, site.storage_in_all) * 1e9
        network = servers * site.network_gbit * 1e9 / 8
        limits = {
            "GPUs": self.gpu_rate,
            "storage": _rate(storage, reads.storage * file_bytes),
            "network": _rate(network, reads.peers * file_bytes + received_bytes),
            "DPUs": servers * dpu_rate,
            "cores": _rate(servers * (site.cores - site.trainer_cores) * site.core_speed, seconds),
        }
        limit = min(limits, key=limits.__getitem__)
        rate = modelled(limits[limit], seconds)
        server = GPUS_A_SERVER * self.price("gpu") + site.cores * self.price("core")
        server += site.memory_gb * self.price("memory_gb")
        return Outcome(rate, rate / self.gpu_rate, limit, servers * server)


def _rate(capacity: float, demand: float) -> float:
    return capacity / demand if demand else math.inf


def page_cache(job: Job) -> Reads:
    """Interpolates between the quoted hit rates of the page cache on one server."""
    fits = job.fraction_that_fits(job.site.memory_gb)
    points = sorted({0: 0, **PAGE_CACHE_HITS, 1: 1}.items())
    (left, low), (right, high) = next(p for p in itertools.pairwise(points) if fits <= p[1][0])
    alone = low + (high - low) * (fits - left) / (right - left)
    # LRU thrashes because a file never comes twice in an epoch. A server that sees only a small
    # part of each epoch hardly notices that, and its hits approach the fraction that fits.
    return Reads(1 - fits + (fits - alone) / job.servers)


def non_evicting_cache(job: Job) -> Reads:
    """Models fl.Cache, which never evicts, like CoorDL's MinIO cache."""
    return Reads(1 - job.fraction_that_fits(job.site.memory_gb))


def partitioned_cache(job: Job) -> Reads:
    """Models CoorDL, in which a server tries the other servers' caches before the storage."""
    own = job.fraction_that_fits(job.site.memory_gb)
    pooled = job.fraction_that_fits(job.servers * job.site.memory_gb)
    return Reads(1 - pooled, pooled - own)


def dali(job: Job, cache: Callable[[Job], Reads] = page_cache) -> Outcome:
    return job.run(job.pipeline.dali_seconds, cache(job))


def dali_on_gpus(job: Job, cache: Callable[[Job], Reads] = page_cache) -> Outcome | None:
    """Decoding costs no GPU time in this model, since the quoted rates were reached with DALI."""
    if job.pipeline.dali_decode_seconds is None:
        return None
    return job.run((1 - job.site.hardware_decoded) * job.pipeline.dali_decode_seconds, cache(job))


def dali_with_more_cores(job: Job) -> Outcome:
    """Adds the fewest cores with which cores are not the limit."""
    site = job.site
    reachable = job.run(0, page_cache(job)).rate
    needed = round_up(reachable / job.servers * job.pipeline.dali_seconds / site.core_speed)
    extra = modelled(max(needed + site.trainer_cores - site.cores, 0), needed)
    larger = dataclasses.replace(job, site=dataclasses.replace(site, cores=site.cores + extra))
    return dali(larger)._replace(added=(extra * job.servers, "cores"))


def dali_with_more_gpus(job: Job) -> Outcome:
    """Adds servers until DALI reaches the original GPUs' full rate, or cores are not the limit."""
    for servers in itertools.count(job.servers):
        outcome = dali(dataclasses.replace(job, servers=servers))
        if outcome.rate >= job.gpu_rate or outcome.limit != "cores":
            break
    extra = modelled((servers - job.servers) * GPUS_A_SERVER, outcome.rate, job.gpu_rate)
    return outcome._replace(added=(extra, "GPUs"))


def feedline(job: Job) -> Outcome:
    return job.run(job.pipeline.feedline_seconds, non_evicting_cache(job))


def ray_seconds(pipeline: Pipeline, reference: Pipeline, site: Site) -> tuple[float, float]:
    """Returns the CPU time to receive a sample from a Ray worker, and the time to send one.

    Both are mostly copying, so they scale with the sample's size. They were timed in another run,
    on the pipeline `reference`, so they also scale with the ratio of its times in the two runs.
    """
    scale = pipeline.prepared_bytes / (1e3 * site.ray_image_kb)
    scale *= reference.feedline_seconds / site.ray_prepare_us
    return site.ray_receive_us * scale, site.ray_send_us * scale


def with_ray(job: Job, reference: Pipeline) -> Outcome:
    """Uses the fewest workers that keep up. They make every sample, and pool their caches."""
    site, pipeline = job.site, job.pipeline
    receive, send = ray_seconds(pipeline, reference, site)
    reachable = job.run(receive, Reads(0), pipeline.prepared_bytes).rate
    workers = round_up(reachable * (pipeline.feedline_seconds + send) / site.core_speed)
    reads = Reads(1 - job.fraction_that_fits(workers * site.worker_memory_gb))
    outcome = job.run(receive, reads, pipeline.prepared_bytes)
    worker = job.price("core") + site.worker_memory_gb * job.price("memory_gb")
    dollars = outcome.dollars_an_hour + workers * worker
    return outcome._replace(dollars_an_hour=dollars, added=(workers, "workers"))


def with_dpus(job: Job) -> list[Outcome]:
    """Returns the outcomes at the low estimate and at the high one."""
    outcomes = []
    for estimate in job.pipeline.dpus:
        outcome = job.run(estimate.host_seconds, non_evicting_cache(job), dpu_rate=estimate.rate)
        dimms = modelled(job.servers * DIMMS, estimate.rate)
        dollars = outcome.dollars_an_hour + dimms * job.price("pim_dimm")
        outcomes.append(outcome._replace(dollars_an_hour=dollars, added=(dimms, "DIMMs")))
    return outcomes


def compare(job: Job, reference: Pipeline) -> dict[str, list[Outcome]]:
    """Returns one outcome for each approach that applies, or two that are the ends of a range."""
    single = {
        "DALI on CPUs": dali(job),
        "DALI on CPUs, CoorDL": dali(job, partitioned_cache),
        "DALI, more CPUs": dali_with_more_cores(job),
        "DALI, more GPUs": dali_with_more_gpus(job),
        "DALI on GPUs": dali_on_gpus(job),
        "DALI on GPUs, CoorDL": dali_on_gpus(job, partitioned_cache),
        "feedline on CPUs": feedline(job),
        "feedline, Ray": with_ray(job, reference),
    }
    outcomes = {name: [outcome] for name, outcome in single.items() if outcome}
    return outcomes | {"feedline, DPUs": with_dpus(job)}
