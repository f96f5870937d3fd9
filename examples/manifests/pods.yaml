# Two pods for ../colocation-profile.yaml. It changes the one with the label, and leaves the other alone.
apiVersion: v1
kind: Namespace
metadata:
  name: colocation
  labels:
    koordinator.sh/enable-colocation: "true"
---
apiVersion: v1
kind: Pod
metadata:
  name: labelled
  namespace: colocation
  labels:
    koordinator.sh/enable-colocation: "true"
spec:
  containers:
    - name: work
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {cpu: 100m, memory: 64Mi}
        limits: {cpu: 500m, memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: unlabelled
  namespace: colocation
spec:
  containers:
    - name: work
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {cpu: 10m, memory: 16Mi}
