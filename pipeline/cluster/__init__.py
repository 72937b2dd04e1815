"""Where work runs: Dask's threads, Dask processes on this machine, or a running cluster."""

from pipeline.cluster.execution import Execution
from pipeline.cluster.runner import Cluster, open_cluster

__all__ = ["Cluster", "Execution", "open_cluster"]
