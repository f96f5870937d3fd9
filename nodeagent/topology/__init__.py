"""Reports the node's CPUs and NUMA zones."""
