"""The steps that every method shares: polar form, neighbours, median radius, climbs and merge."""
