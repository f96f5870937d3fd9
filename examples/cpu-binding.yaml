# A service on a CPU of its own, in one NUMA node. Other services leave that CPU while it runs.
# The pod's annotation scheduling.koordinator.sh/resource-status says which it got.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: cpu-binding
spec:
  components:
    - name: quotes
      type: webservice
      properties:
        image: busybox:1
        cmd: [httpd, -f, -p, "8080", -h, /tmp]
        cpu: "1"
        memory: 64Mi
      traits:
        - type: koordinator-cpu-binding
          properties:
            bindPolicy: SpreadByPCPUs
            numaPolicy: SingleNUMANode
