# A service that reserves half a core, and uses almost none of it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, koordinator.sh/qosClass: LS}
    spec:
      priorityClassName: koord-prod
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1
          command: [httpd, -f, -p, "8080", -h, /tmp]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 512Mi}
