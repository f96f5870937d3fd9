"""Measuring the node and its pods, and reporting it in the NodeMetric."""
