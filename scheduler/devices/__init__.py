"""Which GPUs and other devices a pod gets. Nothing here does I/O or keeps state."""
