# Moves one pod to another node. Nothing is evicted until room for its replacement is held there.
# It needs the addon parameter descheduler.enabled, and a configuration such as manifests/descheduler-config.yaml.
# Name a pod that uses koord-scheduler, of a workload with two replicas or more.
# The component is healthy once the replacement is ready; until then `vela status pod-migration` says what it waits for.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: pod-migration
spec:
  components:
    - name: move-ledger-0
      type: koordinator-pod-migration-job
      properties:
        podRef:
          namespace: default
          name: ledger-0
        mode: ReservationFirst
        ttl: 5m
