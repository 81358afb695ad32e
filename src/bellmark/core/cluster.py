"""Joining a Ray cluster that the user has started."""

import logging
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from bellmark.core.errors import BellmarkError, import_extra
from bellmark.core.version import VERSION

LOOPBACK = ("localhost", "127.0.0.1", "::1")
SECONDS_TO_ANSWER = 5


def connect(address: str) -> Any:
    """The `ray` module, connected. A connection that the program has made already is used as it is."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or parts.path:
        raise BellmarkError(f"Give a Ray cluster's address as HOST:PORT, such as 10.0.0.5:6379, not {address!r:.80}.")
    if host in LOOPBACK:
        # Otherwise Ray takes the machine's outside address instead, and listens there. It reads this on import.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray = import_extra("ray", "ray")
    if not ray.is_initialized():
        try:
            socket.create_connection((host, port), SECONDS_TO_ANSWER).close()  # Ray would try for minutes.
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            raise BellmarkError(
                f"Cannot join a Ray cluster at {address}: {error}. Run this on one of its machines, after ray start."
            ) from error
    return ray


def places(ray: Any, needs: Mapping[str, float]) -> int:
    """How many tasks with these needs the cluster can run at once."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    count = sum(min(int(node.get(name, 0) / amount) for name, amount in needs.items() if amount) for node in nodes)
    if not count:
        wanted = ", ".join(f"{amount:,g} {name}" for name, amount in needs.items() if amount)
        raise BellmarkError(f"No node of the Ray cluster has {wanted}.")
    return count


def check_version(drivers: str) -> None:
    if drivers != VERSION:
        raise BellmarkError(f"A node has bellmark {VERSION}, and this machine {drivers}. Install the same on all.")


@contextmanager
def faults() -> Iterator[None]:
    """Turns what went wrong on another machine into one line."""
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, BellmarkError):
            raise BellmarkError(str(cause)) from None
        raise BellmarkError(f"The Ray cluster failed: {str(error).strip().splitlines()[-1]:.300}") from error
