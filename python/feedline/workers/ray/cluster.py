"""Finds the user's cluster, and never starts one."""

import os
import sys
from typing import Any

import ray
from ray.util import client

from feedline.errors import DeviceError
from feedline.workers.ray.messages import ClusterInfo


def find_cluster(address: str | None) -> ClusterInfo:
    """Describes the cluster that this process is connected to, or else the one at `address`."""
    argv, script = list(sys.argv), getattr(sys.modules["__main__"], "__file__", None)
    if ray.is_initialized():
        return ClusterInfo(argv=argv, script=script, **_own_connection())
    if address in (None, "auto"):
        address = os.environ.get("RAY_ADDRESS")
    if address == "local":
        raise DeviceError(
            'Ray: the address "local" would start a cluster; call ray.init() for that'
        )
    return ClusterInfo(address or "auto", argv, script)


def _own_connection() -> dict[str, Any]:
    context = ray.get_runtime_context()
    runtime_env = dict(context.runtime_env)
    # Ray has stored the hook and named it in "env_vars", and refuses to store it twice.
    runtime_env.pop("worker_process_setup_hook", None)
    if client.ray.is_connected():
        server = client.ray.get_context().client_worker._conn_str
        return {"address": f"ray://{server}", "runtime_env": runtime_env}
    return {
        "address": context.gcs_address,
        "node_address": ray.util.get_node_ip_address(),
        "runtime_env": runtime_env,
        "module_paths": list(context.worker.core_worker.get_job_config().py_driver_sys_path),
    }
