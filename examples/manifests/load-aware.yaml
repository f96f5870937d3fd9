# The label sends the namespace's new pods to koord-scheduler, which prefers the nodes that are really idle.
# A pod with the same label set to "false" stays with the default scheduler.
apiVersion: v1
kind: Namespace
metadata:
  name: load-aware
  labels:
    koordinator.sh/use-koord-scheduler: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: load-aware
spec:
  replicas: 2
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1
          command: [httpd, -f, -p, "8080", -h, /tmp]
          resources:
            requests: {cpu: 50m, memory: 32Mi}
