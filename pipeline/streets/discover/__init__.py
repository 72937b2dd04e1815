"""Find junctions over any area, and the street graph that joins them.

This package proposes the places and links them; their arms come from `analysis.site`.
"""

from pipeline.streets.discover.area import (
    Discovery,
    discover_blocks,
    discover_sites,
    join_blocks,
    plan_blocks,
)
from pipeline.streets.discover.blocks import Block, BlockResult

__all__ = [
    "Block",
    "BlockResult",
    "Discovery",
    "discover_blocks",
    "discover_sites",
    "join_blocks",
    "plan_blocks",
]
