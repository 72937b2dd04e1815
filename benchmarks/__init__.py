"""Accuracy, speed and memory, each beside its target. `python -m benchmarks` runs them all."""
