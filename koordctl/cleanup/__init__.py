"""Takes back what the addon put on a cluster, whether or not its components still run."""
