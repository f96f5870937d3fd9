"""Which CPUs and NUMA nodes a pod gets. Sets of CPUs are bit masks. It does no I/O."""
