# Keeps pinned services' memory on the NUMA nodes of their CPUs. It takes agent.memoryLocality=true, and a machine
# with several NUMA nodes. The pod's Events say what was moved, or why nothing was.
apiVersion: v1
kind: ConfigMap
metadata:
  name: slo-controller-config
  namespace: koordinator-system
data:
  # Once for each LSE or LSR pod, and again when its CPUs move to another node.
  resource-qos-config: |
    {"clusterStrategy": {"lsrClass": {"memoryLocality": {"policy": "bestEffort"}}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache
  namespace: default
  labels:
    koordinator.sh/qosClass: LSR
  annotations:
    # For this pod, every ten minutes. The annotation works with no ConfigMap too, and can be added while the pod runs.
    koordinator.sh/memoryLocality: '{"policy": "bestEffort", "migrateIntervalMinutes": 10}'
spec:
  schedulerName: koord-scheduler
  priorityClassName: koord-prod
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: sandbox/busybox:1
      command: [sleep, "3600"]
      resources:
        limits: {cpu: "1", memory: 64Mi}
