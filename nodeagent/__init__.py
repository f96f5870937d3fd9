"""koordlet, the agent on each node: it measures use, and is the one writer of cgroup files."""
