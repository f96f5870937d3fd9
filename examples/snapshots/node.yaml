# One node at one moment, to read and not to apply:
#   koordctl explain node -f examples/snapshots/node.yaml --now 2030-01-01T10:00:00Z
apiVersion: v1
kind: ConfigMap
metadata: {name: slo-controller-config, namespace: koordinator-system}
data:
  colocation-config: '{"enable": true, "midUnallocatedPercent": 25, "midCPUThresholdPercent": 25}'
---
apiVersion: v1
kind: Node
metadata:
  name: big
  annotations:
    node.koordinator.sh/reservation: '{"reservedCPUs": "0-1"}'
status:
  capacity: {cpu: "32", memory: 100G}
  allocatable: {cpu: "31", memory: 96G}
---
apiVersion: slo.koordinator.sh/v1alpha1
kind: NodeMetric
metadata: {name: big}
status:
  updateTime: "2030-01-01T10:00:00Z"
  nodeMetric:
    nodeUsage: {resources: {cpu: "11", memory: 38G}}
    systemUsage: {resources: {cpu: 1500m, memory: 6G}}
  prodReclaimableMetric: {resource: {resources: {cpu: "5", memory: 7G}}}
  podsMetric:
    - {namespace: default, name: web, priority: koord-prod, podUsage: {resources: {cpu: "3", memory: 12G}}}
    - {namespace: default, name: pinned, priority: koord-prod, podUsage: {resources: {cpu: "1", memory: 11G}}}
    - {namespace: default, name: deleted, priority: koord-prod, podUsage: {resources: {cpu: 500m, memory: 1G}}}
    - {namespace: default, name: job, priority: koord-batch, podUsage: {resources: {cpu: "5", memory: 8G}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {koordinator.sh/qosClass: LS}}
spec:
  nodeName: big
  containers: [{name: app, resources: {requests: {cpu: "8", memory: 20G}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pinned, labels: {koordinator.sh/qosClass: LSE}}
spec:
  nodeName: big
  containers: [{name: app, resources: {requests: {cpu: "4", memory: 10G}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: just-started, labels: {koordinator.sh/qosClass: LS}}
spec:
  nodeName: big
  containers: [{name: app, resources: {requests: {cpu: "2", memory: 4G}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: job, labels: {koordinator.sh/qosClass: BE}}
spec:
  nodeName: big
  containers: [{name: app, resources: {requests: {kubernetes.io/batch-cpu: 6k, kubernetes.io/batch-memory: 9G}}}]
