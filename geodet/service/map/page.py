"""Serves the pages in `static/`, under a policy that keeps them from reaching any server but the basemap's."""

import mimetypes
import os
import re
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.staticfiles import StaticFiles

from geodet.service.links import REL, address, link
from geodet.service.map.basemap import origin
from geodet.service.settings import ServiceSettings
from geodet.service.state import Service

STATIC = Path(__file__).parents[1] / "static"
LANDING_LINKS = {
    "self": "",
    "service-desc": "openapi.json",
    f"{REL}conformance": "conformance",
    f"{REL}processes": "processes",
    f"{REL}job-list": "jobs",
}
_SCRIPT = re.compile(r'<script type="module" src="static/(.+?)"')
_IMPORT = re.compile(r'^import [^"]*"(.+?)";$', re.MULTILINE)

router = APIRouter()
_files = StaticFiles(directory=STATIC)
for suffix in (".js", ".mjs"):
    mimetypes.add_type("text/javascript", suffix)  # Windows may call them plain text, and browsers then refuse them.


def page_response(request: Request, path: str, settings: ServiceSettings) -> HTMLResponse:
    """An HTML file of `static/`. Its relative addresses start at the service's root, behind any proxy's prefix."""
    page = (STATIC / path).read_text(encoding="utf-8")
    page = page.replace("<head>", f'<head><base href="{quote(request.scope["root_path"])}/" />')
    page = page.replace("</head>", f"{_preloads(page)}</head>")
    headers = {
        "Content-Security-Policy": _policy(origin(settings.basemap)),
        "Referrer-Policy": "strict-origin",  # Tile servers want to know the site. They never learn the address.
        "Vary": "Accept",
    }
    return HTMLResponse(page, headers=headers)


def _preloads(page: str) -> str:
    """Links to every module that the page needs. Or else each level of imports would wait for the one before."""
    scripts = [STATIC / name for name in _SCRIPT.findall(page)]
    modules = dict.fromkeys(module for script in scripts for module in _imported(script))
    names = [module.relative_to(STATIC).as_posix() for module in modules]
    return "".join(f'<link rel="modulepreload" href="static/{name}" />' for name in names)


def _imported(script: Path) -> list[Path]:
    """The script and all that it imports, the nearest first."""
    found = [script]
    for module in found:
        if module.suffix == ".mjs":  # MapLibre is large, and imports nothing.
            continue
        for name in _IMPORT.findall(module.read_text(encoding="utf-8")):
            path = Path(os.path.normpath(module.parent / name))
            if path not in found:
                found.append(path)
    return found


def _policy(tile_server: str | None) -> str:
    servers = f"'self' {tile_server}" if tile_server else "'self'"
    loading = f"default-src 'self'; connect-src {servers}; img-src {servers} data: blob:"
    return f"{loading}; base-uri 'self'; form-action 'none'; frame-ancestors 'none'"


@router.get("/")
def home(request: Request, service: Service) -> Response:
    """The map for a browser, and the landing page of OGC API Processes for other clients."""
    if "text/html" in request.headers.get("accept", ""):
        return page_response(request, "index.html", service.settings)
    links = [link(rel, address(request, path)) for rel, path in LANDING_LINKS.items()]
    return JSONResponse({"title": "geodet", "links": links}, headers={"Vary": "Accept"})


@router.get("/static/{path:path}", include_in_schema=False)
async def static_file(path: str, request: Request) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # Or else an upgrade would mix old and new modules.
    return response
