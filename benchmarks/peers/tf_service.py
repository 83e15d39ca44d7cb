"""Starts tf.data service. It listens on the network, so it runs only in an isolated namespace."""

import os
import subprocess
import sys
from typing import Any

import tensorflow as tf

from benchmarks.harness.system import child_environment

service = tf.data.experimental.service


class Service:
    """A dispatcher in this process, and a worker in a child process that is pinned to a core."""

    def __init__(self, worker_core: int) -> None:
        assert os.environ.get("FEEDLINE_ISOLATED"), "start the service only through run_isolated"
        self.dispatcher = service.DispatchServer()
        self._address = self.dispatcher.target.partition("://")[2]
        command = [sys.executable, "-m", __name__, self._address]
        self.worker = subprocess.Popen(
            ["taskset", "-c", str(worker_core), *command], env=child_environment()
        )

    def start_local_worker(self) -> Any:
        """Starts a worker in this process, which is how a trainer does part of the work itself."""
        return _start_worker(self._address)

    def distribute(self) -> Any:
        """Returns the transformation for `Dataset.apply` that sends a dataset to the workers."""
        policy = service.ShardingPolicy.OFF
        return service.distribute(policy, self.dispatcher.target, compression=None)


def _start_worker(dispatcher_address: str) -> Any:
    return service.WorkerServer(service.WorkerConfig(dispatcher_address, "localhost:%port%"))


if __name__ == "__main__":
    _start_worker(sys.argv[1]).join()
