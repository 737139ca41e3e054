"""The pages, the videos and the few calls that change something."""

import functools
import socket
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ssst_jax.labelling import copier, marks
from ssst_jax.labelling.case import Case, Conflict
from ssst_jax.labelling.guard import guard
from ssst_jax.labelling.ranges import video_response
from ssst_jax.labelling.studio import Studio
from ssst_jax.reports.editor import pages
from ssst_jax.runtime.errors import UserError, explained

USUAL_PORT = 8642  # A browser keeps unsaved edits by port, so a restart should use the same one.
_PAGES = Path(__file__).with_name("pages")
_MOST_BYTES = 16 << 20  # Of one video's labels.


def listen(port: int | None) -> socket.socket:
    """On loopback alone. With no port, the usual one, or any that is free."""
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise UserError(f"--port={port}: {error.strerror}. Give another, or none.") from error


def application(studio: Studio, token: str) -> web.Application:
    app = web.Application(middlewares=[guard(token), _explaining], client_max_size=_MOST_BYTES)
    video = r"videos/{index:\d{1,9}}"
    for method, path, handler in [
        ("GET", "", _overview_page),
        ("GET", "overview", _overview),
        ("PUT", "phases", _name_phases),
        ("POST", "model", _train),
        ("GET", r"video{index:\d{1,9}}", _editor_page),
        ("GET", video, _update),
        ("PUT", f"{video}/labels", _save),
        ("GET", f"{video}/original", _original),
        ("GET", f"{video}/copy", _copy),
        ("POST", f"{video}/copy", _ask_for_copy),
    ]:
        app.router.add_route(method, f"/{token}/{path}", functools.partial(handler, studio))
    return app


@web.middleware
async def _explaining(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The page shows the text."""
    try:
        return await handler(request)
    except (UserError, OSError) as error:
        status = 409 if isinstance(error, Conflict) else 422
        return web.Response(status=status, text=explained(error))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return web.Response(status=400, text=f"The request is malformed ({error!r:.200}).")


def _case(studio: Studio, request: web.Request) -> Case:
    """Requests name a recording by its number, and never by a path."""
    if (index := int(request.match_info["index"])) >= len(studio.project.cases):
        raise web.HTTPNotFound
    return studio.project.cases[index]


def _page(body: Path, script: str, data: object) -> web.Response:
    return web.Response(text=pages.page(body, script, data, [_PAGES]), content_type="text/html")


async def _overview_page(studio: Studio, request: web.Request) -> web.Response:
    return _page(_PAGES / "overview.html", "overview.js", studio.overview())


async def _overview(studio: Studio, request: web.Request) -> web.Response:
    return web.json_response(studio.overview())


async def _name_phases(studio: Studio, request: web.Request) -> web.Response:
    body = await request.json()
    studio.project.name_phases(body["names"], body["former"])
    return web.json_response(studio.overview())


async def _train(studio: Studio, request: web.Request) -> web.Response:
    studio.final.train()
    return web.json_response(studio.overview())


async def _editor_page(studio: Studio, request: web.Request) -> web.Response:
    studio.project.in_view = case = _case(studio, request)
    if not studio.project.phases:
        raise web.HTTPFound(".")
    return _page(pages.EDITOR, "label.js", studio.editor(case))


async def _update(studio: Studio, request: web.Request) -> web.Response:
    case = _case(studio, request)
    if request.query.get("focused") == "true":
        studio.project.in_view = case
    return web.json_response(studio.update(case, int(request.query.get("proposal", -1))))


async def _save(studio: Studio, request: web.Request) -> web.Response:
    case, body = _case(studio, request), await request.json()
    labels = marks.from_json(body["labels"], body["phases"], seconds := float(body["seconds"]))
    copies = studio.project.save(case, labels, seconds, body["revision"])
    saved = {"revision": case.refresh().revision, "path": str(case.file.path)}
    return web.json_response(saved | {"copies": [copy.name for copy in copies]})


async def _original(studio: Studio, request: web.Request) -> web.StreamResponse:
    if not (path := copier.original(_case(studio, request))):
        raise web.HTTPNotFound
    return await video_response(request, path)


async def _copy(studio: Studio, request: web.Request) -> web.StreamResponse:
    return await video_response(request, studio.copier.path(_case(studio, request)))


async def _ask_for_copy(studio: Studio, request: web.Request) -> web.Response:
    studio.copier.asked_for.add(_case(studio, request))
    return web.json_response({})
