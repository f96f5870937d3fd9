"""Writes each node's CPU normalization and amplification ratios, in its annotations."""
