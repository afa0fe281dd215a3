"""Starts or joins a Ray cluster, with everything off by which Ray would contact another host."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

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
# Ray has no public switch for any of these.
_PATCHES: dict[str, Any] = {
    # It has read the environment on import.
    "ray._private.ray_constants.ENABLE_RAY_CLUSTER": False,
    # Even with no dashboard and no usage statistics, this process probes the clouds' metadata services.
    "ray._private.node.Node.start_api_server": lambda *_, **__: None,
    # It would print messages such as a worker's death to stdout, among the rows.
    "ray._private.worker.print_to_stdstream": lambda data, *_, **__: log.warning(
        " ".join(["Ray:", *data["lines"]])
    ),
}


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """A cluster that the caller's program has joined already is used as it is, and left running."""
    import ray

    with ExitStack() as undo:
        undo.callback(os.environ.update, {key: os.environ[key] for key in _ENVIRONMENT if key in os.environ})
        for key, value in _ENVIRONMENT.items():
            os.environ[key] = value
            undo.callback(os.environ.pop, key, None)
        if not ray.is_initialized():
            _patch(undo)
            undo.callback(ray.shutdown, wait_for_processes=True)
            _start(address)
        yield


def _patch(undo: ExitStack) -> None:
    for name, replacement in _PATCHES.items():
        path, _, attribute = name.rpartition(".")
        try:
            owner = resolve_name(path)
            undo.callback(setattr, owner, attribute, getattr(owner, attribute))
        except AttributeError as error:
            raise FarzooError(
                f"This version of Ray has no {name}, so farzoo cannot keep it from contacting other hosts.\n"
                'In farzoo\'s folder, run: pip install ".[ray]"'
            ) from error
        setattr(owner, attribute, replacement)


def _start(address: str) -> None:
    import ray.data

    if address not in (LOCAL, AUTO):
        _require_reachable(address)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise FarzooError(
            f"Cannot join the Ray cluster at '{address}': {error}\n"
            "Run this on a machine on which `ray start` has run."
        ) from error


def _require_reachable(address: str) -> None:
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
