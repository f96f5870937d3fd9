# A pod with a CPU of its own, and one in ACK's spelling, whose CPU others may use too. The webhook sends both to koord-scheduler.
# Each one's annotation scheduling.koordinator.sh/resource-status says which CPUs it got.
apiVersion: v1
kind: Pod
metadata:
  name: matching-engine
  labels:
    koordinator.sh/qosClass: LSE
  annotations:
    scheduling.koordinator.sh/resource-spec: '{"preferredCPUBindPolicy": "FullPCPUs"}'
    scheduling.koordinator.sh/numa-topology-spec: '{"numaTopologyPolicy": "SingleNUMANode"}'
spec:
  priorityClassName: koord-prod
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        limits: {cpu: "1", memory: 64Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: gateway
  annotations:
    cpuset-scheduler: "true"
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {cpu: 100m}
        limits: {cpu: "1", memory: 64Mi}
