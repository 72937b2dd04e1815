"""What every result shares: its JSON, and the frame of its report."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pipeline.outputs.changes import script_json
from pipeline.urls import redact
from pipeline.wording import counted, name_some


def render_json(result: object) -> bytes:
    """`result.json`, in which a number that is not finite is null."""
    return msgspec.json.format(msgspec.json.encode(result)) + b"\n"


def render_page(template: str, inputs: Sequence[str] = (), **values: Any) -> bytes:
    """Fill a template of `templates/`, escaping every value. The page names its `inputs`."""
    names = [redact(os.fspath(name)) for name in inputs]
    page = _environment().get_template(template).render(inputs=names, **values)
    # A file's name need not be valid Unicode.
    return page.encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, name_some=name_some, script_data=_script_data)
    environment.globals.update(verbatim=_verbatim)
    return environment


def _script_data(value: object) -> Markup:
    return Markup(script_json(value).decode())


def _verbatim(name: str) -> Markup:
    """A script or a style sheet, which `include` would take the time to compile."""
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))
