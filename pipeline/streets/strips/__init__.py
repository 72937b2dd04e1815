"""Spokes that are planar strips, such as streets, wings and walls, on plain arrays in metres."""
