"""Publishes each node's idle capacity as batch resources."""
