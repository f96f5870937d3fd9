# A service whose memory, page cache included, is reclaimed last up to its request. That takes cgroup v2.
# The trait works with no ConfigMap.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: memory-qos
spec:
  components:
    - name: files
      type: webservice
      properties:
        image: busybox:1
        cmd: [httpd, -f, -p, "8080", -h, /tmp]
        cpu: 50m
        memory: 64Mi
      traits:
        - type: koordinator-memory-qos
          properties:
            lowLimitPercent: 100
