# Nodes lend what is idle, take CPUs back from batch pods when services wait for them, and evict batch pods when memory
# runs short. Services with a CPU limit may exceed it for a moment.
apiVersion: v1
kind: ConfigMap
metadata:
  name: slo-controller-config
  namespace: koordinator-system
data:
  colocation-config: |
    {"enable": true}
  resource-threshold-config: |
    {"clusterStrategy": {"enable": true, "cpuSuppressPolicy": "adaptive", "memoryEvictThresholdPercent": 80}}
  cpu-burst-config: |
    {"clusterStrategy": {"policy": "auto"}}
