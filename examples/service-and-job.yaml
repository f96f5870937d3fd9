# A service, and batch work on what it leaves idle, with traits in place of a profile.
# The batch pod runs once nodes lend: see manifests/ack-slo-config.yaml.
apiVersion: core.oam.dev/v1beta1
kind: Application
metadata:
  name: service-and-job
spec:
  components:
    - name: web
      type: webservice
      properties:
        image: busybox:1
        cmd: [httpd, -f, -p, "8080", -h, /tmp]
        cpu: 100m
        memory: 32Mi
      traits:
        - type: koordinator-qos
          properties:
            class: LS
            priorityClassName: koord-prod
        - type: koordinator-cpu-burst
    - name: crunch
      type: k8s-objects
      properties:
        objects:
          - apiVersion: batch/v1
            kind: Job
            spec:
              template:
                spec:
                  restartPolicy: Never
                  containers:
                    - {name: crunch, image: busybox:1, command: [sleep, "3600"]}
      traits:
        - type: koordinator-qos
          properties:
            class: BE
            priorityClassName: koord-batch
            schedulerName: koord-scheduler
        - type: koordinator-batch-resources
          properties:
            cpu: 200
            memory: 64Mi
