"""Refine and measure the detected spokes on all of their points."""
