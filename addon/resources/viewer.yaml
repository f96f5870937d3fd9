# Lets whoever may view the cluster view our objects too.
#
# It also keeps the CRDs up to date. They share a component with this file, and vela never re-applies a
# component in which every object is exempt from garbage collection.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: koordinator:view
  labels:
    app.kubernetes.io/part-of: koordinator
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [analysis.koordinator.sh]
    resources: [recommendationcheckpoints, recommendations]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.alibabacloud.com]
    resources: [recommendationprofiles, recommendations]
    verbs: [get, list, watch]
  - apiGroups: [config.koordinator.sh]
    resources: [clustercolocationprofiles]
    verbs: [get, list, watch]
  - apiGroups: [resources.alibabacloud.com]
    resources: [cgroups]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [devices, podmigrationjobs, reservations]
    verbs: [get, list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics, nodeslos]
    verbs: [get, list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [get, list, watch]
