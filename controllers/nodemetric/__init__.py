"""Keeps one NodeMetric for each node."""
