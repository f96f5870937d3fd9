# Room for two replicas, kept from every other pod of koord-scheduler, and one replica that uses half of it.
# The other half waits for the next rollout.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: reservation
spec:
  components:
    - name: checkout-room
      type: koordinator-reservation
      properties:
        template:
          spec:
            containers:
              - name: checkout
                resources:
                  requests: {cpu: 100m, memory: 64Mi}
        owners:
          - object: {namespace: default}
            labelSelector:
              matchLabels: {app: checkout}
        allocateOnce: false
        ttl: 0s
    - name: checkout
      type: k8s-objects
      dependsOn: [checkout-room]
      properties:
        objects:
          - apiVersion: apps/v1
            kind: Deployment
            metadata:
              namespace: default
            spec:
              selector:
                matchLabels: {app: checkout}
              template:
                metadata:
                  labels: {app: checkout}
                  annotations:
                    # Without this, an owner that does not fit the Reservation goes to any node.
                    scheduling.koordinator.sh/reservation-affinity: '{"name": "checkout-room"}'
                spec:
                  terminationGracePeriodSeconds: 1
                  containers:
                    - name: checkout
                      image: busybox:1
                      command: [httpd, -f, -p, "8080", -h, /tmp]
                      resources:
                        requests: {cpu: 50m, memory: 32Mi}
