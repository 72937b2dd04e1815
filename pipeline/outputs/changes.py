"""A report's list of changes, which can be replaced without drawing the report again."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

_START, _END = b'<script id="changes-data" type="application/json">', b"</script>"


class Change(NamedTuple):
    """A difference from the last run, in words, at a place in the cloud's CRS."""

    site: str
    what: str
    x: float
    y: float


def with_changes(report: bytes, changes: Sequence[Change] | None) -> bytes:
    """A report on sites that lists `changes`. None means that there was no earlier run."""
    head, _, rest = report.partition(_START)
    return head + _START + script_json(changes) + rest[rest.index(_END) :]


def script_json(value: object) -> bytes:
    """JSON without "<", so that no text in it can close the script element that holds it."""
    return msgspec.json.encode(value).replace(b"<", b"\\u003c")
