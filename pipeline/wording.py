"""Counts and lists as messages and reports write them."""

from collections.abc import Collection
from itertools import islice


def counted(count: int, noun: str) -> str:
    """As in "1 site" and "1,200 sites"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def name_some(names: Collection[str], most: int = 1) -> str:
    """As in "a.laz and 3 more"."""
    more = len(names) - most
    return ", ".join(islice(names, most)) + (f" and {more:,} more" if more > 0 else "")
