"""What every component shares: API types, the Kubernetes client and the process runtime."""

__version__ = "2.0.0"
