"""Files, clusters and people: everything around the mathematics in `mcda`.

`discover` and `sites` are the commands of those names, for Python.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.api import discover, sites

__all__ = ["discover", "sites"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `mcda --help` stays quick.
    if name in __all__:
        from pipeline import api

        return getattr(api, name)
    raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
