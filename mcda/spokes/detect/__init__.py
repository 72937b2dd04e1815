"""Decide, on a sample, which spokes there are, what is clutter, and where the vertex is."""
