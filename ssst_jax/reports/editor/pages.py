"""Joins HTML, styles, scripts and data into one file, which needs nothing beside it."""

import base64
import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ssst_jax.reports.pages import render

FOLDER = Path(__file__).parent
EDITOR = FOLDER / "editor.html"


def page(body: Path, script: str, data: object, folders: Sequence[Path] = ()) -> str:
    """A page of `body` and the styles beside it, which runs `script` on `data`.

    Scripts are modules, here and in any other `folders`. They import each other by file name.
    """
    styles = FOLDER / "theme.css", *sorted(body.parent.glob("styles/*.css"))
    return render(
        "editor/page.html",
        title="ssst",
        styles="".join(map(_read, styles)),
        body=_read(body),
        data=_json(data),
        modules=_json({"imports": _modules(FOLDER, *folders)}),
        script=script,
    )


@functools.cache
def _modules(*folders: Path) -> Mapping[str, str]:
    """Each script as a URL. A page on disk may not import from a file."""
    return {
        path.name: f"data:text/javascript;base64,{base64.b64encode(path.read_bytes()).decode()}"
        for folder in folders
        for path in sorted((folder / "scripts").glob("*.js"))
    }


def _json(value: object) -> str:
    """With no "<" in it, no name can end its script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _read(path: Path) -> str:
    return path.read_text("utf-8")
