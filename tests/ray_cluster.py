"""A real Ray cluster of two nodes with one core each, on loopback. Run as a program, it lives until its input ends."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from unittest import mock

import psutil

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


class TwoNodes:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address, "The cluster did not start."

    def kill_second_node(self):
        self.process.stdin.write("kill\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "killed\n"


@contextmanager
def two_nodes():
    """The nodes start in an empty folder, so they find none of the user's files by their names."""
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    with tempfile.TemporaryDirectory(prefix="ray") as folder, mock.patch.dict(os.environ, token):
        # A node that has died is noticed in a few seconds, and not in half a minute.
        quick = {"RAY_health_check_period_ms": "1000", "RAY_health_check_failure_threshold": "2"}
        environment = os.environ | LOOPBACK_ONLY | quick | {"RAY_TMPDIR": folder, "TMPDIR": folder}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, __file__], cwd=folder, env=environment, **pipes) as process:
            yield TwoNodes(process)


def serve():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # That process asks the clouds' metadata services where it is and reports to Ray's makers, whatever is turned off.
    assert Node.start_api_server
    Node.start_api_server = lambda *_, **__: None
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    cluster, each = Cluster(), {"node_ip_address": "127.0.0.1", "num_cpus": 1}
    cluster.add_node(include_dashboard=False, no_monitor=True, include_log_monitor=False, **each)
    second = cluster.add_node(**each)
    print(cluster.address, file=answers)
    for _ in sys.stdin:
        raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
        for process in (raylet, *raylet.children(recursive=True)):
            process.kill()
        print("killed", file=answers)
    cluster.shutdown()


if __name__ == "__main__":
    serve()
