"""Starts or joins a Ray cluster, with everything off by which Ray would contact another host."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from farzoo.errors import FarzooError
from farzoo.progress import log

LOCAL, AUTO = "local", "auto"
_SECONDS_TO_CONNECT = 10
_ENVIRONMENT = {
    # Also stops Ray Data from asking a Prometheus server for counters.
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name it holds everywhere. Ray then binds to loopback, and asks for no route to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Or each run prints a false alarm about Ray Data's own actors.
    "RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal"),
}


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """A cluster that the caller's program has joined already is used as it is, and left running."""
    import ray

    with patch.dict(os.environ, _ENVIRONMENT):
        if ray.is_initialized():
            yield
            return
        # Ray would print news such as a worker's death to stdout, among the rows.
        with patch("ray._private.worker.print_to_stdstream", _log_news):
            try:
                _start(address)
                yield
            finally:
                ray.shutdown(wait_for_processes=True)


def _log_news(news: dict[str, Any], ignore_prefix: bool) -> None:
    log.warning(f"Ray: {' '.join(news['lines'])}")


def _start(address: str) -> None:
    import ray
    import ray.data

    if address not in (LOCAL, AUTO):
        _knock(address)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    # Ray has no public switch for either. If it renames them, `patch` raises before anything has started.
    with (
        # It has read the environment on import.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with no dashboard and no usage statistics, this process probes the clouds' metadata services.
        patch("ray._private.node.Node.start_api_server"),
    ):
        try:
            ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError as error:
            raise FarzooError(
                f"Cannot join the Ray cluster at '{address}': {error}\n"
                "Run this on a machine on which `ray start` has run."
            ) from error


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise FarzooError(
            f"'{address}' is no Ray address. Give HOST:PORT, or {AUTO} for this machine's cluster.\n"
            "To start a local one, put --ray last."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        raise FarzooError(
            f"No Ray cluster answers at {address}: {error.strerror or error}.\n"
            "Start one with `ray start --head`, or give --ray no address for a local one."
        ) from error
