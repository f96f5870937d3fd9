# Whoever may edit a namespace's workloads may ask for advice on them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: koordinator:edit-recommendations
  labels:
    app.kubernetes.io/part-of: koordinator
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [analysis.koordinator.sh]
    resources: [recommendations]
    verbs: [create, update, patch, delete]
