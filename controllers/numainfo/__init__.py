"""ACK's ConfigMap NODE-numa-info, with the CPUs of a node."""
