"""One round, as a value. Nothing here does I/O."""
