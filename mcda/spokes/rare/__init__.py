"""Spokes too rare to show in a sample: sought among the farthest points, or among them all."""
