# A job in the style of Spark's SparkPi, for ../spark.yaml. For ten minutes two executors throw darts at a circle, and a
# driver adds up their hits. The pods have the labels that Spark would give them, and know nothing of colocation.
apiVersion: v1
kind: Namespace
metadata:
  name: spark
  labels:
    koordinator.sh/colocate-spark: "true"
---
apiVersion: v1
kind: Service
metadata:
  name: pi-driver
  namespace: spark
spec:
  selector: {spark-role: driver, spark-app-name: pi}
  ports: [{port: 7078}]
---
apiVersion: v1
kind: Pod
metadata:
  name: pi-driver
  namespace: spark
  labels: {spark-role: driver, spark-app-name: pi}
spec:
  restartPolicy: Never
  priorityClassName: koord-prod
  terminationGracePeriodSeconds: 1
  containers:
    - name: spark-kubernetes-driver
      image: busybox:1
      command:
        - sh
        - -c
        - |
          mkdir -p /tmp/cgi-bin && cd /tmp && touch results
          printf '#!/bin/sh\necho "$QUERY_STRING" >>/tmp/results; echo\n' >cgi-bin/report && chmod +x cgi-bin/report
          httpd -p 7078
          for turn in $(seq 120); do
            sleep 5
            awk -F, '{hits += $1; darts += $2} END {if (darts) printf "Pi is roughly %.4f after %d darts\n", 4 * hits / darts, darts}' results
          done
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pi-exec
  namespace: spark
spec:
  parallelism: 2
  template:
    metadata:
      labels: {spark-role: executor, spark-app-name: pi}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: spark-kubernetes-executor
          image: busybox:1
          command:
            - sh
            - -c
            - |
              end=$(($(date +%s) + 600))
              while [ "$(date +%s)" -lt $end ]; do
                hits=$(awk -v seed=$RANDOM 'BEGIN {srand(seed); for (n = 0; n < 200000; n++) {x = rand(); y = rand(); hits += x * x + y * y < 1}; print hits}')
                timeout 5 wget -qO /dev/null "http://$PI_DRIVER_SERVICE_HOST:7078/cgi-bin/report?$hits,200000" || true
              done
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {cpu: 250m, memory: 128Mi}
