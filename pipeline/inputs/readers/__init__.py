"""Readers of each input format. Each is imported only when a file of its kind is read."""
