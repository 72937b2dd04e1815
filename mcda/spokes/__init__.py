"""The steps of the spoke finder, shared by whole clouds and by street sites."""
