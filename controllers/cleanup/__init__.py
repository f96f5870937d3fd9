"""Taking back what we put on the cluster. The manager does it on disable, and `koordctl cleanup` on request."""
