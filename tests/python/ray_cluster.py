"""A real Ray cluster whose nodes are network namespaces, with no route out.

Ray's defaults reach outside the machine, so each is turned off besides. As read in Ray 2.61: the
head asks cloud metadata addresses unless ~/ray_bootstrap_config.yaml exists; `ray start` posts a
report even after opting out; and a node finds its address by naming a public DNS server. Read those
parts again before raising the pinned version.
"""

import contextlib
import os
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from helpers import wait_until

HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
_NEW_MACHINE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--uts"]
_KEPT_VARIABLES = ("PATH", "LANG", "CI", "PYTHONPATH", "LD_LIBRARY_PATH", "FEEDLINE_TEST_DATA")
# `ray start` refuses to join a cluster while discovery is off, so here it is given the answer.
_RAY_START = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import cli
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: sys.argv[1]
cli(["start", "--block", "--disable-usage-stats", "--node-ip-address", *sys.argv[1:]])
"""


def why_not_isolated():
    """Returns the reason that namespaces cannot be made here, or None if they can."""
    probe = "ip link add one type veth peer name two && ip link add switch type bridge"
    try:
        done = subprocess.run([*_NEW_MACHINE, "--net", "sh", "-c", probe], capture_output=True)
    except FileNotFoundError:
        return "there is no unshare"
    return done.stderr.decode().strip() or "it failed" if done.returncode else None


@contextlib.contextmanager
def isolated(command, **variables):
    """Yields a command and an environment that run `command` in the head node's namespaces.

    Every process that the command starts ends with it.
    """
    with tempfile.TemporaryDirectory(prefix="fl", dir="/tmp") as home:  # Sockets need short paths.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        Path(home, "resolv.conf").write_text("nameserver 127.0.0.1\n")
        hosts = [f"10.77.0.{number + 1} node{number}" for number in range(10)]
        Path(home, "hosts").write_text("\n".join(["127.0.0.1 localhost", *hosts, ""]))
        environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        environment |= variables | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            "FEEDLINE_ISOLATED": "1",
        }
        script = f"""set -e
            hostname node0
            mount --bind {home}/hosts /etc/hosts
            mount --bind {home}/resolv.conf /etc/resolv.conf
            mkdir -p /run/netns && mount -t tmpfs none /run/netns
            mount -t tmpfs none /dev/shm
            ip link set lo up
            ip link add switch type bridge
            ip link set switch address 02:00:00:00:00:01 up
            ip address add {HEAD}/24 dev switch
            "$@"
            exit
        """
        yield [*_NEW_MACHINE, "--net", "sh", "-c", script, "sh", *map(str, command)], environment


def run_isolated(command, **variables):
    """Runs `command` in the head node's namespaces, and returns its exit status."""
    with isolated(command, **variables) as (wrapped, environment):
        return subprocess.run(wrapped, env=environment).returncode


def _ip(*commands):
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


class Node:
    """A Ray node. Number 0 is the head, which runs in the caller's namespaces.

    Each node sees a different folder at ~/local, as if it had its own disk. From the head's side,
    that folder is `local`.
    """

    def __init__(self, number, cpus, core=None, **variables):
        assert os.environ.get("FEEDLINE_ISOLATED"), "start Ray only inside `isolated`"
        self.name, self.address = f"node{number}", f"10.77.0.{number + 1}"
        self.local = Path.home() / ("local" if number == 0 else self.name)
        self.local.mkdir(exist_ok=True)
        self.log = Path.home() / f"{self.name}.log"
        command = [sys.executable, "-c", _RAY_START, self.address, f"--num-cpus={cpus}"]
        command += ["--num-gpus=0", "--object-store-memory=400000000"]
        if number == 0:
            command += ["--head", "--include-dashboard=false"]
        else:
            self._connect_to_switch()
            script = f"hostname {self.name}; mount --bind {self.local} $HOME/local; "
            script += shlex.join([*command, f"--address={ADDRESS}"]) + "; exit"
            command = ["ip", "netns", "exec", self.name, *_NEW_MACHINE, "sh", "-c", script]
        if core is not None:
            command = ["taskset", "-c", str(core), *command]
        variables["FEEDLINE_CACHE_DIR"] = str(Path.home() / f"cache{number}")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                env=os.environ | variables | {"PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _connect_to_switch(self):
        name = self.name
        _ip(
            f"netns add {name}",
            f"link add {name} type veth peer name wire netns {name}",
            f"link set {name} master switch up",
            f"-n {name} address add {self.address}/24 dev wire",
            f"-n {name} link set wire up",
            f"-n {name} link set lo up",
        )

    def wait(self):
        wait_until(lambda: "runtime started" in self.log.read_text() or self.process.poll())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def set_link(self, state):
        _ip(f"link set {self.name} {state}")

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
