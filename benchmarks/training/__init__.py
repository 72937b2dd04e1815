"""Remakes the street model and every other fitted weight. See docs/streets.md."""
