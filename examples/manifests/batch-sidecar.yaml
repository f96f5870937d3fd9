# Sidecars and init containers get their batch limits too.
apiVersion: v1
kind: Pod
metadata:
  name: with-sidecar
  labels:
    koordinator.sh/qosClass: BE
    # koord-scheduler expects a new pod to use 85% of its CPU limit, which here is more than a small node has.
    koordinator.sh/use-koord-scheduler: "false"
spec:
  terminationGracePeriodSeconds: 1
  initContainers:
    - name: sidecar
      image: busybox:1
      restartPolicy: Always
      command: [sleep, "3600"]
      resources:
        requests: {kubernetes.io/batch-cpu: 200, kubernetes.io/batch-memory: 256Mi}
        limits: {kubernetes.io/batch-cpu: 2000, kubernetes.io/batch-memory: 2048Mi}
    - name: init
      image: busybox:1
      # It waits to be told, so that there is time to look at it: kubectl exec with-sidecar -c init -- touch /tmp/go
      command: [sh, -c, "for i in $(seq 600); do test -e /tmp/go && break; sleep 1; done"]
      resources:
        requests: {kubernetes.io/batch-cpu: 100, kubernetes.io/batch-memory: 128Mi}
        limits: {kubernetes.io/batch-cpu: 1000, kubernetes.io/batch-memory: 1024Mi}
  containers:
    - name: work
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {kubernetes.io/batch-cpu: 50, kubernetes.io/batch-memory: 32Mi}
        limits: {kubernetes.io/batch-cpu: 100, kubernetes.io/batch-memory: 64Mi}
