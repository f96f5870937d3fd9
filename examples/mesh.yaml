# Batch jobs in a service mesh. The profile says nothing of the proxy: whether the mesh injects it before our webhook
# or after, it is translated like the job's own containers. Left native, it would lift the whole pod out of the
# BestEffort tier. See manifests/mesh-job.yaml.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: mesh
spec:
  components:
    - name: meshed-batch
      type: koordinator-colocation-profile
      properties:
        namespaceSelector:
          matchLabels:
            koordinator.sh/colocate-jobs: "true"
        selector:
          matchExpressions:
            - {key: batch.kubernetes.io/job-name, operator: Exists}
        qosClass: BE
        priorityClassName: koord-batch
        schedulerName: koord-scheduler
