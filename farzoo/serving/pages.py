"""The drop page and the OpenAPI docs. They hold nothing of the model, and load nothing from elsewhere."""

from importlib.resources import files
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "img-src blob: data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def pages(api: dict[str, Any]) -> APIRouter:
    """The routes for people, and for the OpenAPI description `api`."""
    loaders = [PackageLoader("farzoo.serving"), PackageLoader("farzoo.reports")]
    templates = Environment(loader=ChoiceLoader(loaders), autoescape=True)
    templates.globals |= {"api": api, "version": api["info"]["version"]}
    drop_html = templates.get_template("drop.html").render(title="Label a photo")
    docs_html = templates.get_template("docs.html").render(title="API")
    drop_js = files("farzoo.serving").joinpath("templates/drop.js").read_bytes()
    routes = APIRouter()

    @routes.get("/")
    async def drop() -> Response:
        return HTMLResponse(drop_html, headers=_HEADERS)

    @routes.get("/drop.js")
    async def script() -> Response:
        return Response(drop_js, media_type="text/javascript", headers=_HEADERS)

    @routes.get("/docs")
    async def docs() -> Response:
        return HTMLResponse(docs_html, headers=_HEADERS)

    @routes.get("/openapi.json")
    async def openapi() -> Response:
        return JSONResponse(api)

    return routes
