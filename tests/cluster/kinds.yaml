# For test_kinds.py: an object of each kind, its status, and what `kubectl get -o wide` shows of them, but for times.
clustercolocationprofiles:
  object:
    metadata: {annotations: {config.koordinator.sh/audit: "true"}}
    spec:
      qosClass: BE
      priorityClassName: koord-batch
      schedulerName: koord-scheduler
      probability: 30
      namespaceSelector: {matchLabels: {team: data}}
      selector: {matchLabels: {app: etl}}
  shown:
    QoS: BE
    Priority: koord-batch
    Scheduler: koord-scheduler
    Audit: "true"
    Probability: "30"
    Namespaces: '{"matchLabels":{"team":"data"}}'
    Pods: '{"matchLabels":{"app":"etl"}}'
nodemetrics:
  object: {}
  status:
    updateTime: "2020-01-01T00:00:00Z"
    nodeMetric: {nodeUsage: {resources: {cpu: 250m, memory: "1024"}}}
    kernel: {release: 6.1.0, cgroupVersion: 2}
    features:
      - {name: CPUBurst, mechanism: "off"}
      - {name: BECPUSuppress, mechanism: adaptive}
      - {name: DiskQoS, mechanism: "off", problem: no such disk}
  shown: {CPU: 250m, Memory: "1024", Suppress: adaptive, Impaired: DiskQoS, Kernel: 6.1.0, Cgroup: 2, Problem: no such disk}
nodeslos:
  object:
    spec:
      resourceUsedThresholdWithBE:
        {enable: true, cpuSuppressPolicy: cpuset, cpuSuppressThresholdPercent: 65, memoryEvictThresholdPercent: 70}
      cpuBurstStrategy: {policy: auto}
      resourceQOSStrategy:
        beClass: {cpuQOS: {enable: true, schedIdle: 1}, blkioQOS: {enable: false}}
        lsClass: {memoryQOS: {enable: true}}
  shown:
    Thresholds: true
    Burst: auto
    Suppress: cpuset
    SuppressAt: 65
    EvictAt: 70
    BE-CPUQoS: true
    BE-Idle: 1
    BE-DiskQoS: false
    LS-MemoryQoS: true
cgroups:
  object: {spec: {pod: {name: db-0}, deployment: {name: web}}}
  status: {phase: Pending, matchedPods: 3, appliedPods: 2, message: it does not run}
  shown: {Phase: Pending, Matched: 3, Applied: 2, Message: it does not run, Pod: db-0, Deployment: web}
reservations:
  object: {spec: {template: {}, owners: [{}], expires: "2020-01-01T00:00:00Z"}}
  status:
    phase: Failed
    nodeName: big
    allocatable: {cpu: "2"}
    allocated: {cpu: "1"}
    conditions:
      - {type: Scheduled, status: "True", reason: Scheduled}
      - {type: Ready, status: "False", reason: Expired, message: its time is up}
  shown:
    Phase: Failed
    Node: big
    TTL: 24h
    Expires: "2020-01-01T00:00:00Z"
    Reason: Expired
    Once: true
    Allocatable: '{"cpu":"2"}'
    Allocated: '{"cpu":"1"}'
    Message: its time is up
podmigrationjobs:
  object:
    metadata: {annotations: {koordinator.sh/evict-trigger: LowNodeLoad}}
    spec: {podRef: {namespace: shop, name: web-a}, mode: ReservationFirst}
  status:
    {phase: Running, status: BoundPodReady, nodeName: big, podRef: {name: web-b}, reason: Paused, message: it is paused}
  shown:
    Phase: Running
    Status: BoundPodReady
    Node: big
    PodNamespace: shop
    Pod: web-a
    NewPod: web-b
    Reason: Paused
    Mode: ReservationFirst
    Trigger: LowNodeLoad
    Message: it is paused
noderesourcetopologies:
  object:
    metadata:
      labels: {app.kubernetes.io/managed-by: Koordinator}
      annotations:
        node.koordinator.sh/cpu-shared-pools: '[{"cpuset":"0-3"}]'
        kubelet.koordinator.sh/cpu-manager-policy: '{"policy":"none"}'
    topologyPolicies: [None]
  shown: {Policy: None, Exporter: Koordinator, Shared: '[{"cpuset":"0-3"}]', Kubelet: '{"policy":"none"}'}
devices:
  object:
    metadata:
      labels:
        node.koordinator.sh/gpu-vendor: nvidia
        node.koordinator.sh/gpu-model: A100
        node.koordinator.sh/gpu-driver-version: 550.54.15
    spec:
      devices:
        - {type: rdma, resources: {koordinator.sh/rdma: "100"}}
        - {resources: {koordinator.sh/gpu-memory: 80Gi}, conditions: [{status: "True", reason: Healthy}]}
        - {conditions: [{status: "False", reason: Lost, message: it does not answer}]}
  shown: {Model: A100, Driver: 550.54.15, Fault: Lost, Vendor: nvidia, Memory: 80Gi, Message: it does not answer}
recommendationprofiles:
  object: {spec: {controllerKind: [Deployment], enabledNamespaces: [shop, bank]}}
  shown: {Kinds: '["Deployment"]', Namespaces: '["shop","bank"]'}
ack-recommendations:
  object: {spec: {workloadRef: {kind: Deployment, name: web}}}
  status:
    updateTime: "2020-01-01T00:00:00Z"
    recommendResources: {containerRecommendations: [{containerName: app, target: {cpu: 25m, memory: 1Gi}}]}
    conditions: &conditions
      - {type: LowConfidence, status: "False", reason: EnoughHistory, message: a week}
      - {type: NoObjectsMatched, status: "True", reason: NoPods, message: no pod runs}
  shown: {Kind: Deployment, Workload: web, CPU: 25m, Memory: 1Gi, History: EnoughHistory, Container: app, Problem: no pod runs}
recommendations:
  object: {spec: {target: {type: workload, workload: {kind: StatefulSet, name: db}}}}
  status:
    updateTime: "2020-01-01T00:00:00Z"
    podStatus: {containerStatuses: [{containerName: app, resources: {cpu: 25m, memory: 1Gi}}]}
    conditions: *conditions
  shown:
    Type: workload
    Kind: StatefulSet
    Name: db
    CPU: 25m
    Memory: 1Gi
    History: EnoughHistory
    Container: app
    Problem: no pod runs
recommendationcheckpoints:
  object: {metadata: {ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: "1"}]}}
  shown: {Kind: Deployment, Owner: web}
