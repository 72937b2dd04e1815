"""The published methods, as written: the paper's steps, and the quadratic method."""
