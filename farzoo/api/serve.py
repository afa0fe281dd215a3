"""`serve`: a model behind HTTP."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from farzoo.api.predict import load
from farzoo.errors import require_extra
from farzoo.progress import log
from farzoo.serving.limits import Limits


def serve(
    model: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    device: str = "auto",
    max_upload_mb: float = Limits.max_upload_mb,
    max_requests: int = Limits.max_requests,
    timeout: float = Limits.timeout,
) -> None:
    """Serves until it is interrupted. Any host but loopback needs `token`, or the variable FARZOO_TOKEN."""
    require_extra("serve", "fastapi", "uvicorn", "python_multipart")
    from farzoo.serving.access import TOKEN_VARIABLE, Access, url_of
    from farzoo.serving.app import create_app
    from farzoo.serving.batching import Batcher
    from farzoo.serving.server import create_server, run

    limits = Limits(max_upload_mb, max_requests, timeout)
    access = Access(host, (os.environ.get(TOKEN_VARIABLE) or None) if token is None else token)
    with access.listen(port) as listener:  # before the model, which takes seconds to load
        predictor = load(model, device=device)
        # The first call is slow, and no client should wait.
        spec = predictor.record.decoding
        predictor.score(np.zeros(spec.batch_shape(1), np.uint8))
        record, batcher = predictor.record, Batcher(predictor)
        server = create_server(create_app(record, batcher, access, limits), timeout)
        reach = "with a token" if access.token else "to this computer alone"
        with suppress(KeyboardInterrupt):
            log.info(f"Serving model {record.marked_id} at {url_of(listener)} {reach}. Ctrl+C stops it.")
            run(server, listener, batcher)
