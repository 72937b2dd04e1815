"""Points in memory or in chunks, behind one interface, so that each algorithm is written once."""

from mcda.clouds.cloud import Block, Cloud, Reduction, join_blocks, reduce_together
from mcda.clouds.mapped import MappedCloud
from mcda.clouds.memory import MemoryCloud
from mcda.clouds.sample import draw_block, draw_sample
from mcda.clouds.weights import label_numbers, split_columns, without_weightless
from mcda.clouds.wrap import as_cloud, is_chunked

__all__ = [
    "Block",
    "Cloud",
    "MappedCloud",
    "MemoryCloud",
    "Reduction",
    "as_cloud",
    "draw_block",
    "draw_sample",
    "is_chunked",
    "join_blocks",
    "label_numbers",
    "reduce_together",
    "split_columns",
    "without_weightless",
]
