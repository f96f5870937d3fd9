# Runs Spark's executors on lent resources. The driver is left alone: Spark replaces a lost executor, but a lost
# driver ends the job. Spark itself sets spark-role, so a job needs no change; see manifests/spark-pods.yaml.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: spark
spec:
  components:
    - name: spark-executors
      type: koordinator-colocation-profile
      properties:
        namespaceSelector:
          matchLabels:
            koordinator.sh/colocate-spark: "true"
        selector:
          matchLabels:
            spark-role: executor
        qosClass: BE
        priorityClassName: koord-batch
        schedulerName: koord-scheduler
