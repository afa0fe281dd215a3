"""The command `serve`."""

from typing import Annotated

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command
from farzoo.serving.limits import Limits


@command
def serve(
    model: common.Model,
    host: Annotated[str, typer.Option(help="Where to listen. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(help="What clients must send. Better set FARZOO_TOKEN, which no process list shows."),
    ] = None,
    max_upload_mb: Annotated[float, typer.Option(help="The largest request.")] = Limits.max_upload_mb,
    max_requests: Annotated[
        int, typer.Option(help="Requests in progress at once. Any more get a 503.")
    ] = Limits.max_requests,
    timeout: Annotated[float, typer.Option(help="Seconds that an upload may take.")] = Limits.timeout,
    device: common.Device = "auto",
) -> None:
    """Label images over HTTP, and on a page where a person drops a photo."""
    farzoo.serve(
        model,
        host=host,
        port=port,
        token=token,
        device=device,
        max_upload_mb=max_upload_mb,
        max_requests=max_requests,
        timeout=timeout,
    )
