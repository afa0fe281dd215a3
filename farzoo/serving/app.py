"""The routes."""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import JSONResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record
from farzoo.progress import log
from farzoo.serving import schema
from farzoo.serving.access import Access
from farzoo.serving.batching import Batcher
from farzoo.serving.limits import Limits
from farzoo.serving.pages import pages
from farzoo.serving.uploads import received

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def create_app(record: Record, batcher: Batcher, access: Access, limits: Limits) -> FastAPI:
    """Every route and check is a coroutine that never blocks, so each answers while the model is busy."""

    async def check_site(request: Request) -> None:
        access.check_site(request)

    async def check_token(bearer: _Bearer) -> None:
        access.check_token(bearer.credentials if bearer else None)

    app = FastAPI(
        title="farzoo",
        version=version("farzoo"),
        summary="Post images, and get their labels.",
        dependencies=[Depends(check_site)],
        exception_handlers={ClientDisconnect: _on_disconnect},
        generate_unique_id_function=lambda route: route.name,
        openapi_url=None,  # with it go FastAPI's own pages, which load their code from the internet
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    routes = _model_routes(record, batcher, limits)
    if access.token is None:
        app.include_router(routes)
    else:
        unauthorised = {"description": "The token is missing or wrong.", "model": schema.Refusal}
        app.include_router(routes, dependencies=[Depends(check_token)], responses={401: unauthorised})

    @app.get("/health")
    async def health() -> schema.Health:
        """Answers at once, however busy the model is. It needs no token."""
        return schema.Health()

    app.include_router(pages(app.openapi()), include_in_schema=False)
    return app


def _model_routes(record: Record, batcher: Batcher, limits: Limits) -> APIRouter:
    routes, slots = APIRouter(), asyncio.Semaphore(limits.max_requests)

    # The body is no parameter, because FastAPI would read all of it before any check.
    @routes.post(
        "/predict",
        response_model=list[schema.Prediction],
        response_description="One prediction for each image, in the order sent.",
        responses=schema.refusals(limits),
        openapi_extra={"requestBody": schema.UPLOAD},
    )
    async def predict(
        request: Request,
        name: Annotated[
            str | None, Query(description="What to call an image sent as the whole body.")
        ] = None,
    ) -> Response:
        """Labels images. The answer is the JSON of `farzoo predict --json`."""
        if slots.locked():
            raise HTTPException(503, "The server is busy. Try again in a moment.", {"Retry-After": "1"})
        async with slots, received(request, limits, name) as uploads:
            return _response(await _predictions(request, uploads, batcher))

    @routes.get("/model")
    async def model() -> schema.ModelInfo:
        """The model's labels and thresholds, and the limits on a request."""
        return schema.model_info(record, limits)

    return routes


async def _predictions(request: Request, uploads: Sequence[UploadFile], batcher: Batcher) -> list[Prediction]:
    """Waits for the predictions, but only as long as the client does."""
    futures = [
        asyncio.wrap_future(batcher.submit(upload.filename or str(place), upload.file))
        for place, upload in enumerate(uploads)
    ]
    every: asyncio.Future[Any] = asyncio.gather(*futures, return_exceptions=True)
    hung_up = asyncio.ensure_future(request.receive())  # after the body, that is the only message left
    done, _ = await asyncio.wait([every, hung_up], return_when=asyncio.FIRST_COMPLETED)
    hung_up.cancel()
    if every not in done:
        for future in futures:
            future.cancel()
        raise ClientDisconnect
    try:
        return [future.result() for future in futures]
    except Exception as error:
        log.error(f"The model failed: {error!r}")
        raise HTTPException(500, "The model failed. The server's messages say why.") from error


def _response(predictions: Sequence[Prediction]) -> Response:
    rows = [prediction.to_json() for prediction in predictions]
    if causes := [f"{row['image']}: {row['error']}" for row in rows if row["error"]]:
        return JSONResponse({"detail": "\n".join(causes), "predictions": rows}, 422)
    return JSONResponse(rows)


async def _on_disconnect(request: Request, error: Exception) -> Response:
    """A client that hangs up is no fault of the server's, and deserves no traceback."""
    return Response(status_code=400)
