"""The tests' isolated Ray cluster and local S3 server, which some benchmarks also use."""

import sys

from benchmarks.harness.system import CHECKOUT

# These modules import the tests' helpers by their bare names, as pytest allows.
sys.path.append(str(CHECKOUT / "tests/python"))

import ray_cluster
import remote_servers

__all__ = ["ray_cluster", "remote_servers"]
