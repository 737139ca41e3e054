"""Fills in the pages' templates. Every value is escaped, unless the template says otherwise."""

from pathlib import Path
from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
)


def render(template: str, **values: Any) -> str:
    """`template` is a path within this package."""
    return _TEMPLATES.get_template(template).render(**values)
