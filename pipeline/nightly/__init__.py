"""Unattended runs that do only the work that is needed, and say what changed."""
