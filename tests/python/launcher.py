"""Runs the programs in trainers/, on one rank or several."""

import os
import socket
import subprocess
import sys
from pathlib import Path

TRAINERS = Path(__file__).parent / "trainers"
_WORLD = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
TWO_RANKS = [_WORLD | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]


def run_trainer(name, argument, variables, status=0):
    """Starts a process for each dict of variables. The time limit only catches a hang."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    loopback = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, TRAINERS / f"with_{name}.py", argument]
    jobs = [subprocess.Popen(command, env=os.environ | loopback | each) for each in variables]
    try:
        assert [job.wait(600) for job in jobs] == [status] * len(jobs)
    finally:
        for job in jobs:
            job.kill()
