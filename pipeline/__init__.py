"""Files, clusters and people: everything around the mathematics in `mcda`."""
