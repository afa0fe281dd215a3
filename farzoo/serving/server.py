"""uvicorn, set up for clients that may stall or vanish."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from farzoo.serving.batching import Batcher


class _Connection(H11Protocol):
    """Hangs up on a client that keeps the server waiting.

    uvicorn would wait for ever for a request's headers, for the rest of a refused upload, or for the
    client to read its answer.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio skips this on a socket from `create_server`, and each answer would wait for an ACK.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._start_waiting()

    def on_response_complete(self) -> None:
        self._idle_timer.cancel()
        self._start_waiting()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def _start_waiting(self) -> None:
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._hang_up_if_stalled)

    def _hang_up_if_stalled(self) -> None:
        if self.cycle and not self.cycle.response_complete and not self.flow.write_paused:
            self._start_waiting()  # the route has the request, and its own time limit
        else:
            self.transport.abort()


def create_server(app: FastAPI, timeout: float) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=timeout,  # type: ignore[arg-type]
    )
    return uvicorn.Server(config)


def run(server: uvicorn.Server, listener: socket.socket, batcher: Batcher) -> None:
    """Serves until a signal, or until `server.should_exit` is set.

    The model keeps the calling thread: on any but the main one, glibc hands back a large batch's memory
    after each use, and the page faults cost a tenth of the time.
    """
    with server.capture_signals(), ThreadPoolExecutor(1, thread_name_prefix="farzoo-http") as thread:
        serving = thread.submit(server.run, [listener])
        thread.submit(batcher.close)  # one thread, so this follows the server's end
        batcher.run()
        serving.result()
