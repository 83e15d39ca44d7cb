"""Every sample is counted once, however the ranks are launched or used."""

import json
import os
import subprocess

import numpy as np
import pytest
from helpers import indices, numbers, python_command
from stream_cases import labels, open_stream, write_shards

import feedline as fl


def all_ranks(count, world_size, **settings):
    source = numbers(count)
    settings = {"world_size": world_size, "threads": 1, "seed": 0} | settings
    return [fl.Loader(source, rank=rank, **settings) for rank in range(world_size)]


@pytest.mark.parametrize(
    ("count", "world_size", "batch_size"), [(257, 8, 32), (263, 8, 32), (17, 8, 2), (13, 3, 2)]
)
@pytest.mark.parametrize("order", ["sequential", "shuffle", "blocks", "buckets"])
def test_the_last_steps_share_the_tail_so_that_no_rank_is_empty(
    count, world_size, batch_size, order
):
    samplers = {"blocks": fl.Blocks(4, 8), "buckets": fl.Buckets(np.arange(count), num_buckets=3)}
    settings = {"shuffle": order == "shuffle", "sampler": samplers.get(order)}
    ranks = all_ranks(count, world_size, batch_size=batch_size, fields=("number",), **settings)
    steps = len(ranks[0])
    batches = [batch for step in zip(*ranks, strict=True) for (batch,) in step]
    assert len(batches) == steps * world_size
    assert max(map(len, batches)) <= batch_size
    assert sorted(np.concatenate(batches)) == list(range(count))


@pytest.mark.parametrize(
    ("count", "settings"),
    [(3, {"batch_size": 8}), (9, {"batch_size": 1}), (30, {"batch_size": 4, "last": "pad"})],
)
def test_padding_never_leaves_without_the_index(count, settings):
    for loader in all_ranks(count, 4, fields=("number",), **settings):
        with pytest.raises(fl.ConfigError, match=r'needs padding.*"index"'):
            next(iter(loader))
    ranks = all_ranks(count, 4, fields=("number", "index"), **settings)
    real = [n for loader in ranks for number, index in loader for n in number[index >= 0]]
    assert sorted(real) == list(range(count))


def test_collate_must_read_the_index_where_there_is_padding():
    for loader in all_ranks(5, 2, batch_size=1, collate=lambda batch: batch["number"]):
        with pytest.raises(fl.ConfigError, match="read it in collate"):
            next(iter(loader))
    ranks = all_ranks(5, 2, batch_size=1, collate=lambda b: b["number"][b["index"] >= 0])
    assert sorted(np.concatenate([*ranks[0], *ranks[1]])) == list(range(5))
    assert indices(all_ranks(5, 2, batch_size=1, collate=dict)[1]) == [1, 3, -1]


@pytest.mark.parametrize("shuffle", [False, True])
def test_buckets_drop_no_sample_in_every_epoch(shuffle):
    lengths = np.repeat([1, 2, 3, 4], [70, 3, 45, 61])
    sampler = fl.Buckets(lengths, num_buckets=4, shuffle=shuffle)
    ranks = all_ranks(len(lengths), 8, batch_size=4, sampler=sampler, drop_last=True)
    seen = set()
    for _ in range(12 if shuffle else 4):
        batches = [batch for step in zip(*ranks, strict=True) for batch in step]
        assert {(len(b["number"]), len(set(lengths[b["number"]]))) for b in batches} == {(4, 1)}
        epoch = [index for index in indices(batches) if index >= 0]
        assert len(set(epoch)) == len(epoch)
        seen.update(epoch)
    assert seen == set(range(len(lengths)))


SRUN = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
SHELL = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PTY_PORT": "40000"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_STEP_NUM_TASKS": "8"}, 100),
        ({"SLURM_STEP_NUM_TASKS": "1"}, 800),
        (SHELL | {"SLURM_TASK_PID": "shell"}, 800),
        (SHELL | {"SLURM_TASK_PID": "shell", "PMI_RANK": "0", "PMI_SIZE": "8"}, 800),
        (SHELL | {"SLURM_TASK_PID": "shell", "RANK": "1", "WORLD_SIZE": "2"}, 400),
        (SHELL | {"SLURM_TASK_PID": "own"}, 100),
        (SHELL | {"SLURM_TASK_PID": "shell", "SLURM_PROCID": "3"}, 100),
    ],
    ids=["srun", "preserve-env", "shell", "pmi shell", "torchrun in it", "srun in it", "task 3"],
)
def test_only_slurms_tasks_take_a_share(monkeypatch, variables, expected):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as shell:
        pids = {"shell": shell.pid, "own": os.getpid()}
        for name, value in (SRUN | variables).items():
            monkeypatch.setenv(name, str(pids.get(value, value)))
        assert len(indices(fl.Loader(numbers(800), batch_size=10))) == expected


IN_A_GROUP = """
    import json, os, time
    from itertools import islice
    import torch.distributed as dist
    import feedline as fl
    from helpers import indices, numbers

    rank = int(sys.argv[1])
    os.environ.update(RANK=str(rank), WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo")
    dist.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=rank, world_size=2)
    def count(loader, patience=300):
        fl.integrations.distributed.RANK_0_TIMEOUT_SECONDS = patience
        fl.integrations.distributed._OTHER_RANKS_TIMEOUT_SECONDS = patience
        try:
            return len(indices(loader))
        except fl.ConfigError as error:
            return "refused" if "world_size=1" in str(error) else str(error)
    def make(count=800, **settings):
        return fl.Loader(numbers(count), batch_size=50, **settings)

    seen = {}
    val = make()
    if rank == 0:
        next(iter(val))
    time.sleep(rank / 5)
    seen["all"] = [count(val), count(val), count(make()), count(make(shuffle=True))]
    list(islice(val, 2))  # As a sanity check does.
    dist.barrier()
    if rank == 0:
        seen["alone"] = [count(val, 0.1), count(make(60), 0.1), count(make(world_size=1))]
    else:
        seen["alone"] = [count(make(700), 0.1)]
    dist.barrier()
    seen["own seeds"] = count(make(shuffle=True, seed=rank), 0.1)
    own_half = fl.Subset(numbers(800), range(rank, 800, 2))
    seen["sharded twice"] = count(fl.Loader(own_half, batch_size=50), 0.1)
    dist.barrier()
    dist.destroy_process_group()
    seen["after"] = count(val)
    print(json.dumps(seen), flush=True)
    os._exit(0)
"""


def run_in_group(program, folder):
    commands = [python_command(program, rank, folder / "store", folder) for rank in (0, 1)]
    jobs = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    try:
        return [json.loads(job.communicate(timeout=600)[0]) for job in jobs]
    finally:
        for job in jobs:
            job.kill()


@pytest.mark.frameworks
def test_a_rank_that_loads_alone_in_a_process_group_is_told(tmp_path):
    first, second = run_in_group(IN_A_GROUP, tmp_path)
    both = {"all": [400] * 4, "own seeds": "refused", "sharded twice": "refused", "after": 800}
    assert first == both | {"alone": ["refused", "refused", 800]}
    assert second == both | {"alone": ["refused"]}


STREAM_IN_A_GROUP = """
    import json, os, time, warnings
    import torch.distributed as dist
    import feedline as fl
    from stream_cases import labels, open_stream, take

    rank = int(sys.argv[1])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=rank, world_size=2)
    stream = open_stream(f"{sys.argv[3]}/*.tar")
    loader = fl.Loader(stream, batch_size=5, shuffle=True, seed=1, epoch_size=120)
    seen = {"head": []}
    for _ in range(2):
        seen["head"] += labels(take(loader, 2))
        time.sleep(rank / 5)
        seen["state"] = loader.state_dict()
        dist.barrier()
    seen["next"] = labels(take(loader, 1))
    if rank == 0:
        fl.integrations.stream_states.RANK_0_TIMEOUT_SECONDS = 0.1
        with warnings.catch_warnings(record=True) as caught:
            loader.state_dict()
        seen["warning"] = str(caught[0].message)
    dist.barrier()
    take(loader, 1)
    time.sleep(rank / 5)
    seen["is whole again"] = ["all_streams" in loader.state_dict() for _ in range(2)]
    dist.barrier()
    print(json.dumps(seen), flush=True)
    os._exit(0)
"""


@pytest.mark.frameworks
def test_the_state_of_rank_0_resumes_a_stream_on_all_ranks(tmp_path):
    stream = open_stream(write_shards(tmp_path, [30] * 4))
    first, second = run_in_group(STREAM_IN_A_GROUP, tmp_path)

    def resumed(**world):
        loader = fl.Loader(stream, batch_size=5, shuffle=True, seed=1, epoch_size=120, **world)
        loader.load_state_dict(first["state"])
        return labels(loader)

    assert resumed(rank=0, world_size=2)[:5] == first["next"]
    assert resumed(rank=1, world_size=2)[:5] == second["next"]
    assert sorted(first["head"] + second["head"] + resumed(world_size=1)) == list(range(120))
    assert "rank 1 has not called state_dict()" in first["warning"]
    assert first["is whole again"] == [True, True]


@pytest.mark.frameworks
def test_the_hosts_of_a_jax_job_take_their_shares(monkeypatch):
    import jax

    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(jax, "process_index", lambda: 1)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    assert indices(fl.Loader(numbers(4), batch_size=1)) == [1, 3]


@pytest.mark.frameworks
def test_jax_is_not_given_an_integer_that_it_would_cut():
    with pytest.raises(fl.ConfigError, match="cut the value 5000000000"):
        fl.Loader([{"id": 5_000_000_000}], batch_size=1, framework="jax").peek()
