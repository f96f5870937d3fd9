# Advice on every Deployment, StatefulSet and DaemonSet in the namespace default. Read it with `koordctl recommend`.
apiVersion: autoscaling.alibabacloud.com/v1alpha1
kind: RecommendationProfile
metadata:
  name: default-namespace
spec:
  controllerKind: [Deployment, StatefulSet, DaemonSet]
  enabledNamespaces: [default]
---
# Advice on any pods, here those of a kind that a profile cannot name.
apiVersion: analysis.koordinator.sh/v1alpha1
kind: Recommendation
metadata:
  name: spark-executors
  namespace: default
spec:
  target:
    type: podSelector
    podSelector:
      matchLabels:
        spark-role: executor
