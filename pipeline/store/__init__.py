"""Lidar files of any kind, stored as Zarr and read by window."""
