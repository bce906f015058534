"""Filling a page's template, with every value escaped."""

from __future__ import annotations

from typing import Any

import jinja2

from regret_envs.util.text import printable


def render(name: str, /, **values: Any) -> str:
    """The template at that path in `evaluation`. Users' text stays text, control characters too."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evaluation", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name).render(**values)
