"""Moves pinned containers' memory to their own NUMA nodes."""
