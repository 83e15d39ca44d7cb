"""The inputs that the cost study does not measure, except prices, which come from fl.Prices."""

import dataclasses
import math
from typing import Any

from studies.cost.figures import Input, Source

MEASURED = Source("H", "measured", "by this command, through `feedline pim report`")
SIMULATOR = Source("S", "modelled", "by this command, on feedline's DPU simulator")
RAY = Source(
    "R", "measured", "by `benchmarks/suites/ray_workers.py`, as given in docs/guides/ray.md"
)
NVIDIA = Source(
    "N",
    "quoted",
    "NVIDIA/DeepLearningExamples at 729963d: the READMEs of MxNet RN50v1.5, PyTorch SSD and "
    "QuartzNet, for mixed precision on a DGX A100",
)
COORDL = Source(
    "C",
    "quoted",
    "Mohan et al., *Analyzing and Mitigating Data Stalls in DNN Training*, PVLDB 14(5), which "
    "presents CoorDL: tables 2 and 3, and sections 4.3.2 and 7.1",
)
SUPERPOD = Source(
    "P",
    "quoted",
    "NVIDIA's DGX SuperPOD reference architecture RA-11333-001 V11, table 6: the level that it "
    "advises for compressed images",
)
DGX = Source("X", "quoted", "mlcommons/training_results_v2.0: NVIDIA's description of a DGX A100")
DALI = Source("D", "quoted", "DALI 1.53's documentation: the default of `hw_decoder_load`")
AWS = Source("W", "quoted", "AWS's *Amazon EC2 P4d instances deep dive*")
PRICES = Source("F", "assumed", "`fl.Prices`, or the file given to `--prices`")
ASSUMED = Source("A", "assumed", "our own assumption, with no source")
SOURCES = [MEASURED, RAY, SIMULATOR, NVIDIA, COORDL, SUPERPOD, DGX, DALI, AWS, PRICES, ASSUMED]

GPUS_A_SERVER = 8
TABLE_GPUS = (8, 1000)
PLOT_GPUS = (8, 16, 32, 64, 128, 256, 384, 512, 752, 1000)


@dataclasses.dataclass(frozen=True)
class Workload:
    model_rate: float
    dataset_gb: float
    # This is only for audio, where the model's samples are longer than the clips that are measured.
    utterance_seconds: float | None = None


WORKLOADS = {
    "classification": Workload(
        Input(26674, NVIDIA, "ResNet-50 on 8 A100s, images a second"),
        Input(1300, COORDL, "GB of ImageNet-22k"),
    ),
    "detection": Workload(
        Input(5734, NVIDIA, "SSD-300 on 8 A100s, images a second"),
        Input(561, COORDL, "GB of OpenImages"),
    ),
    "audio": Workload(
        Input(651.6, NVIDIA, "QuartzNet on 8 A100s, utterances a second"),
        Input(950, COORDL, "GB of the Free Music Archive"),
        Input(12, ASSUMED, "seconds in an utterance"),
    ),
}


@dataclasses.dataclass(frozen=True)
class Site:
    """The servers, their storage and network, and the costs of Ray and of power."""

    # These two leave 3 cores per GPU for loading, as on the servers of CoorDL's paper.
    cores: float = Input(32, ASSUMED, "cores on a server")
    trainer_cores: float = Input(8, ASSUMED, "cores taken by the training processes")
    core_speed: float = Input(1, ASSUMED, "a core's speed, relative to the measured core")
    memory_gb: float = Input(500, COORDL, "GB of memory on a server")
    cache_fraction: float = Input(0.9, ASSUMED, "fraction of memory that caches files")
    model_speed: float = Input(1, ASSUMED, "the model's speed, relative to the quoted rate")
    scaling_efficiency: float = Input(
        0.98, ASSUMED, "fraction of a GPU's rate left when the servers double"
    )
    storage_a_server: float = Input(8, SUPERPOD, "GB/s from shared storage to one server")
    storage_in_all: float = Input(160, SUPERPOD, "GB/s from shared storage to all servers")
    network_gbit: float = Input(100, DGX, "Gbit/s of Ethernet on a server")
    hardware_decoded: float = Input(
        0.65, DALI, "fraction of JPEGs that an A100's hardware decoder takes"
    )
    ray_receive_us: float = Input(456, RAY, "µs on the trainer to receive an image from a worker")
    ray_send_us: float = Input(250, RAY, "µs on the worker to send it")
    ray_prepare_us: float = Input(853, RAY, "µs to prepare it, in the same run")
    ray_image_kb: float = Input(151, RAY, "kB in that image")
    worker_memory_gb: float = Input(4, ASSUMED, "GB of memory with each worker's core")
    dimm_watts: float = Input(23, ASSUMED, "watts that a DIMM draws")
    kwh_price: float = Input(0.15, ASSUMED, "dollars a kWh, with cooling")
    dimm_years: float = Input(3, ASSUMED, "years that a DIMM works, without a pause")


# The page cache's hit rate on one server, by the fraction of the data that fits.
PAGE_CACHE_HITS = {
    0.35: Input(0.15, COORDL, "the page cache's hit rate when 35% fits"),
    0.65: Input(0.47, COORDL, "the page cache's hit rate when 65% fits"),
}


@dataclasses.dataclass(frozen=True)
class Variant:
    """The classification workload, with some fields of `Site` or `Workload` changed."""

    gpus: int
    site: dict[str, Any] = dataclasses.field(default_factory=dict)
    workload: dict[str, Any] = dataclasses.field(default_factory=dict)


def _local_disks(bandwidth: Input) -> dict[str, float]:
    return {"storage_a_server": bandwidth, "storage_in_all": math.inf}


VARIANTS = {
    "a DGX A100's host": Variant(
        8,
        {
            "cores": Input(128, DGX, "cores of a DGX A100"),
            "memory_gb": Input(2000, DGX, "GB of memory in a DGX A100"),
        },
    ),
    "slower cores": Variant(8, {"core_speed": Input(0.25, ASSUMED, "a slower core's speed")}),
    "a faster model": Variant(8, {"model_speed": Input(4, ASSUMED, "a faster model's speed")}),
    "one SATA SSD": Variant(8, _local_disks(Input(0.53, COORDL, "GB/s from a SATA SSD"))),
    "local NVMe": Variant(1000, _local_disks(Input(16, AWS, "GB/s from a server's NVMe disks"))),
    "ImageNet-1k": Variant(1000, workload={"dataset_gb": Input(146, COORDL, "GB of ImageNet-1k")}),
}
