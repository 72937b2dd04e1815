"""`changes.json`. An unchanged night writes it too, so this imports nothing slow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct

from pipeline.outputs.changes import ChangeReport
from pipeline.results import FORMAT_VERSION, Change, Site


class ChangeList(Struct, kw_only=True):
    """`not_compared` is the last known state of the sites that a skipped tile hides.

    `unseen` names all that could not be compared, each with `what`, `why`, `x` and `y`.
    """

    format_version: int = FORMAT_VERSION
    previous_run: str | None = None
    against: str | None = None
    changes: list[Change] = []
    not_compared: list[Site] = []
    unseen: list[dict[str, Any]] = []
    notes: list[str] = []


def with_change_list(
    report: ChangeReport, previous_run: str | None = None, hidden: Sequence[Site] = ()
) -> ChangeReport:
    """The report, with the content of its `changes.json`."""
    listed = ChangeList(
        previous_run=previous_run,
        against=report.against,
        changes=report.ranked(),
        not_compared=list(hidden),
        unseen=[item._asdict() for item in report.not_compared],
        notes=list(report.notes),
    )
    return replace(report, json=msgspec.json.format(msgspec.json.encode(listed)) + b"\n")


def hidden_sites(content: bytes) -> list[Site]:
    """The `not_compared` of a `changes.json`."""
    return msgspec.json.decode(content, type=ChangeList).not_compared
