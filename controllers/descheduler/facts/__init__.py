"""The cluster, as far as it bears on moving pods. Nothing here does I/O."""
