# A Job for ../mesh.yaml. Give the namespace your mesh's label for injection too, such as istio-injection: enabled.
apiVersion: v1
kind: Namespace
metadata:
  name: meshed
  labels:
    koordinator.sh/colocate-jobs: "true"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: report
  namespace: meshed
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: work
          image: busybox:1
          command: [sleep, "3600"]
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
