# Moves pods off nodes that stay hot for ten minutes. It needs the addon parameter descheduler.enabled.
# See what it would do first: koordctl explain descheduling --config examples/manifests/descheduler-config.yaml
# Only pods of koord-scheduler move, as room is reserved for each before it is evicted: see load-aware.yaml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: koord-descheduler-config
  namespace: koordinator-system
data:
  koord-descheduler-config: |
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerConfiguration
    deschedulingInterval: 120s
    profiles:
      - name: relieve-hot-nodes
        plugins:
          balance:
            enabled:
              - name: LowNodeLoad
        pluginConfig:
          - name: LowNodeLoad
            args:
              # Percent of allocatable. A node above either high figure is hot.
              highThresholds: {cpu: 65, memory: 80}
              # A node at or below both low figures takes pods, as long as that does not make it hot.
              lowThresholds: {cpu: 45, memory: 60}
              anomalyCondition:
                consecutiveAbnormalities: 5
          - name: MigrationController
            args:
              namespaces:
                exclude: [kube-system, koordinator-system]
              maxMigratingPerNode: 2
              maxUnavailablePerWorkload: 10%
