"""Finds the node's GPUs, and reports them."""
