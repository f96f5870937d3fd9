# Batch work with no profile: the label and the batch resources are enough. 1k of batch-cpu is one core.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: one-core
spec:
  selector:
    matchLabels: {app: one-core}
  template:
    metadata:
      labels:
        app: one-core
        koordinator.sh/qosClass: BE
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: work
          image: busybox:1
          command: [sleep, "3600"]
          resources:
            requests: {kubernetes.io/batch-cpu: 1k, kubernetes.io/batch-memory: 1Gi}
            limits: {kubernetes.io/batch-cpu: 1k, kubernetes.io/batch-memory: 1Gi}
