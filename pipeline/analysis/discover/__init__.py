"""Find junctions over any area, and the street graph that joins them.

This package proposes the places and links them; their arms come from `analysis.site`.
"""

from pipeline.analysis.discover.area import (
    Discovery,
    discover_blocks,
    discover_sites,
    join_blocks,
    plan_blocks,
)
from pipeline.analysis.discover.blocks import Block, BlockResult

__all__ = [
    "Block",
    "BlockResult",
    "Discovery",
    "discover_blocks",
    "discover_sites",
    "join_blocks",
    "plan_blocks",
]
