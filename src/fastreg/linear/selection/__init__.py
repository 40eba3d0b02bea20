"""Choosing alpha: the splits, the growing grid, and the scores on held-out rows."""
