"""Serves video a little at a time.

A browser asks for all the rest of a file, reads what it needs, and holds the connection. It allows
six, so the videos of a few tabs would leave none for saving labels.
"""

import asyncio
from pathlib import Path

from aiohttp import web

_MOST_BYTES = 1 << 20


async def video_response(request: web.Request, path: Path) -> web.StreamResponse:
    if not path.is_file():
        raise web.HTTPNotFound
    if "Range" not in request.headers:
        return web.FileResponse(path)
    size = path.stat().st_size
    if not (wanted := range(size)[request.http_range][:_MOST_BYTES]):
        raise web.HTTPRequestRangeNotSatisfiable(headers={"Content-Range": f"bytes */{size}"})
    headers = {"Accept-Ranges": "bytes", "Content-Range": f"bytes {wanted[0]}-{wanted[-1]}/{size}"}
    body = await asyncio.to_thread(_read, path, wanted)
    kind = "video/webm" if path.suffix.lower() == ".webm" else "video/mp4"
    return web.Response(status=206, headers=headers, body=body, content_type=kind)


def _read(path: Path, wanted: range) -> bytes:
    with path.open("rb") as file:
        file.seek(wanted.start)
        return file.read(len(wanted))
