# A pod with an Intel DSA work queue of its own. It needs agent.dsaQueues above 0, and a node with such a device.
apiVersion: v1
kind: Pod
metadata:
  name: copier
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: work
      image: busybox:1
      command: [sh, -c, "ls -l /dev/dsa && exec sleep 3600"]
      resources:
        limits: {koordinator.sh/dsa-wq: 1}
      # A program that maps the queue, and does not submit with write(2), also needs this. See docs/dsa.md.
      # securityContext: {capabilities: {add: [SYS_RAWIO]}}
