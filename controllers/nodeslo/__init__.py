"""Keeps one NodeSLO for each node."""
