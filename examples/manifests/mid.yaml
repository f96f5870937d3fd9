# Lends mid resources, and a pod that runs on them. Until services have been watched for a day, only the share of
# what is unallocated is lent.
apiVersion: v1
kind: ConfigMap
metadata:
  name: slo-controller-config
  namespace: koordinator-system
data:
  colocation-config: '{"enable": true, "midUnallocatedPercent": 25}'
---
apiVersion: v1
kind: Pod
metadata:
  name: indexer
  namespace: default
  labels:
    koordinator.sh/qosClass: LS
spec:
  priorityClassName: koord-mid
  terminationGracePeriodSeconds: 1
  containers:
    - name: work
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        limits: {kubernetes.io/mid-cpu: 100, kubernetes.io/mid-memory: 64Mi}
