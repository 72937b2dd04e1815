"""Points in memory or in chunks, behind one interface, so that each algorithm is written once."""

from mcda.clouds.cloud import Block, Cloud
from mcda.clouds.mapped import MappedCloud
from mcda.clouds.memory import MemoryCloud
from mcda.clouds.sample import draw_sample
from mcda.clouds.wrap import as_cloud, is_chunked

__all__ = ["Block", "Cloud", "MappedCloud", "MemoryCloud", "as_cloud", "draw_sample", "is_chunked"]
