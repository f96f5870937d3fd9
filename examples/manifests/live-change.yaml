# Gives each pod of the Deployment `web` more CPU and memory, and binds it to one CPU, with no restart. Deleting the
# Cgroups object undoes that. It takes the addon's parameter liveChanges. For the result: kubectl get cgroups
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1
          command: [httpd, -f, -p, "8080", -h, /tmp]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 100m, memory: 32Mi}
---
apiVersion: resources.alibabacloud.com/v1alpha1
kind: Cgroups
metadata:
  name: web
spec:
  deployment:  # Or `pod`, with the same fields.
    name: web
    containers:
      - name: web
        cpu: 500m
        memory: 128Mi
        cpuset-cpus: "0"
        # A device that the node lacks would have the whole change refused.
        # blkio:
        #   device_write_bps:
        #     - {device: /dev/sdb, value: "10485760"}
