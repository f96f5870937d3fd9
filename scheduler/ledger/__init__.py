"""Who holds what on which node. Nothing here does I/O, reads a clock or takes a lock."""
