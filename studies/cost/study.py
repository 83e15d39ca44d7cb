"""Combines the cost study's measurements and inputs, for its tables and its plot."""

import dataclasses

import feedline as fl
from studies.cost.inputs import GPUS_A_SERVER, WORKLOADS, Site, Variant
from studies.cost.measure import Pipeline
from studies.cost.model import Job, Outcome, compare


@dataclasses.dataclass(frozen=True)
class Study:
    pipelines: dict[str, Pipeline]
    prices: fl.Prices

    @property
    def reference(self) -> Pipeline:
        return self.pipelines["classification"]

    def job(self, name: str, gpus: int = GPUS_A_SERVER) -> Job:
        servers = gpus // GPUS_A_SERVER
        return Job(self.pipelines[name], WORKLOADS[name], Site(), self.prices, servers)

    def outcomes(self, name: str, gpus: int) -> dict[str, list[Outcome]]:
        return compare(self.job(name, gpus), self.reference)

    def varied(self, variant: Variant) -> dict[str, list[Outcome]]:
        job = self.job("classification", variant.gpus)
        site = dataclasses.replace(job.site, **variant.site)
        workload = dataclasses.replace(job.workload, **variant.workload)
        return compare(dataclasses.replace(job, site=site, workload=workload), self.reference)
