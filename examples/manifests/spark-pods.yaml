# Pods with the labels and the shape of resources that Spark gives them, for ../spark.yaml. They only sleep.
apiVersion: v1
kind: Namespace
metadata:
  name: spark
  labels:
    koordinator.sh/colocate-spark: "true"
---
apiVersion: v1
kind: Pod
metadata:
  name: pi-driver
  namespace: spark
  labels: {spark-role: driver, spark-app-name: pi}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: spark-kubernetes-driver
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: pi-exec-1
  namespace: spark
  labels: {spark-role: executor, spark-app-name: pi, spark-exec-id: "1"}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: spark-kubernetes-executor
      image: busybox:1
      command: [sleep, "3600"]
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
