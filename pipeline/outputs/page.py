"""What every result shares: its JSON, and the frame of its report."""

from functools import cache
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pipeline.outputs.changes import script_json
from pipeline.wording import counted


def render_json(result: object) -> bytes:
    """`result.json`, in which a number that is not finite is null."""
    return msgspec.json.format(msgspec.json.encode(result)) + b"\n"


def render_page(template: str, **values: Any) -> bytes:
    """Fill a template of `templates/`, escaping every value."""
    return _environment().get_template(template).render(**values).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, script_data=_script_data)
    return environment


def _script_data(value: object) -> Markup:
    return Markup(script_json(value).decode())
