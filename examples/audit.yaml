# A profile on trial: it changes no pod, and counts those that it would have changed. To see which running workloads
# it would alter: koordctl explain profile -f examples/audit.yaml. Remove `audit` to put it in force.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: audit
spec:
  components:
    - name: all-jobs
      type: koordinator-colocation-profile
      properties:
        audit: true
        selector:
          matchExpressions:
            - {key: batch.kubernetes.io/job-name, operator: Exists}
        qosClass: BE
        priorityClassName: koord-batch
