"""Receives a request's images, within the limits on size and time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from farzoo.serving.limits import MAX_FILES, Limits

_IN_MEMORY_BYTES = 2**20  # as Starlette does with each file of a form


@asynccontextmanager
async def received(request: Request, limits: Limits, name: str | None) -> AsyncIterator[list[UploadFile]]:
    """A form's files, or else the body as one file with this name. They are deleted after the block."""
    request = _with_size_limit(request, limits.max_upload_mb)
    is_form = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    async with AsyncExitStack() as files:
        try:
            async with asyncio.timeout(limits.timeout):
                uploads = await (_form_files(request, files) if is_form else _body(request, files, name))
        except TimeoutError:
            raise HTTPException(
                408,
                f"The upload took longer than the limit of {limits.timeout:g} s.",
                {"Connection": "close"},
            ) from None
        yield uploads


def _with_size_limit(request: Request, megabytes: float) -> Request:
    """Starlette's own limit answers in plain text, and does not say what the limit is."""
    size = 0

    def check(size: int) -> None:
        if size > megabytes * 10**6:
            raise HTTPException(413, f"The upload is larger than the limit of {megabytes:g} MB.")

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        check(size)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


async def _form_files(request: Request, files: AsyncExitStack) -> list[UploadFile]:
    form = await files.enter_async_context(request.form(max_files=MAX_FILES, max_fields=MAX_FILES))
    uploads = []
    for field, value in form.multi_items():
        if not isinstance(value, UploadFile):
            raise HTTPException(
                400,
                f"The form's field '{field}' is text, not a file. The server opens no path or URL: "
                "upload the image itself, as with curl -F images=@photo.jpg",
            )
        uploads.append(value)
    if not uploads:
        raise HTTPException(400, "The form holds no file.")
    return uploads


async def _body(request: Request, files: AsyncExitStack, name: str | None) -> list[UploadFile]:
    file = files.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
    upload = UploadFile(cast(BinaryIO, file), filename=name)
    async for chunk in request.stream():
        await upload.write(chunk)
    return [upload]
