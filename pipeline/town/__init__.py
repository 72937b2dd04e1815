"""Generated towns, whose true junctions, arms and links are known."""

from pipeline.town.plan import Junction, Street, TrueArm
from pipeline.town.town import CRS, Town, make_town, write_town

__all__ = ["CRS", "Junction", "Street", "Town", "TrueArm", "make_town", "write_town"]
