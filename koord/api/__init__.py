"""Types, names and arithmetic of the Kubernetes and Koordinator APIs. Nothing here does I/O."""
