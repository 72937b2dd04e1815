"""The analyses behind the commands."""
