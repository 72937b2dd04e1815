"""Files, clusters and people: everything around the mathematics in `mcda`.

`discover` and `sites` are the commands of those names, for Python.
"""

lazy from pipeline.api import discover, sites

__all__ = ["discover", "sites"]
