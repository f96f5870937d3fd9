# Asks for 1,000 cores, more than any node lends, and so stays Pending.
apiVersion: v1
kind: Pod
metadata:
  name: too-large
  labels:
    koordinator.sh/qosClass: BE
spec:
  containers:
    - name: work
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {kubernetes.io/batch-cpu: 1M, kubernetes.io/batch-memory: 64Mi}
