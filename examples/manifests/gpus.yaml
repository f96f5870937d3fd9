# Two whole cards in one NUMA node, half a card, and 4Gi of one. Each pod prints the cards that it got.
# They wait for a node that has cards and no device plugin for them.
apiVersion: v1
kind: Pod
metadata:
  name: training
  annotations:
    scheduling.koordinator.sh/device-allocate-hint: '{"gpu": {"requiredTopologyScope": "NUMANode"}}'
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1
      command: [sh, -c, "echo $NVIDIA_VISIBLE_DEVICES; sleep 3600"]
      resources:
        limits: {koordinator.sh/gpu: 200, cpu: 50m, memory: 32Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: inference
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1
      command: [sh, -c, "echo $NVIDIA_VISIBLE_DEVICES; sleep 3600"]
      resources:
        limits: {koordinator.sh/gpu: 50, cpu: 50m, memory: 32Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: notebook
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: busybox:1
      command: [sh, -c, "echo $NVIDIA_VISIBLE_DEVICES; sleep 3600"]
      resources:
        limits: {koordinator.sh/gpu-memory: 4Gi, cpu: 50m, memory: 32Mi}
