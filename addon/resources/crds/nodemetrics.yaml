# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemetrics.slo.koordinator.sh
spec:
  group: slo.koordinator.sh
  scope: Cluster
  names:
    kind: NodeMetric
    listKind: NodeMetricList
    plural: nodemetrics
    singular: nodemetric
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: CPU
      type: string
      jsonPath: .status.nodeMetric.nodeUsage.resources.cpu
    - name: Memory
      type: string
      jsonPath: .status.nodeMetric.nodeUsage.resources.memory
    - name: Reported
      type: date
      jsonPath: .status.updateTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Suppress
      type: string
      jsonPath: .status.features[?(@.name=="BECPUSuppress")].mechanism
    - name: Impaired
      type: string
      jsonPath: .status.features[?(@.problem)].name
    - name: Kernel
      type: string
      jsonPath: .status.kernel.release
      priority: 1
    - name: Cgroup
      type: integer
      jsonPath: .status.kernel.cgroupVersion
      priority: 1
    - name: Problem
      type: string
      jsonPath: .status.features[?(@.problem)].problem
      priority: 1
    schema:
      openAPIV3Schema:
        description: The measured CPU and memory use of the node of the same name, and of its pods.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: The manager writes it. Edit the ConfigMap, not this.
            type: object
            properties:
              metricCollectPolicy:
                description: How to measure. The manager copies it from colocation-config.
                type: object
                properties:
                  aggregateDurationSeconds:
                    description: The window of the means, in seconds. The agent keeps it from 5 to 86400. Default
                      300.
                    type: integer
                  reportIntervalSeconds:
                    description: The seconds between reports. The agent keeps it from 5 to 86400. Default 60.
                    type: integer
                  nodeAggregatePolicy:
                    description: Which percentiles to report.
                    type: object
                    properties:
                      durations:
                        description: Up to ten windows, each from 5s to 24h. Default 5m, 10m and 30m.
                        type: array
                        items:
                          type: string
                  nodeMemoryCollectPolicy:
                    description: Whether memory counts page cache. Default usageWithoutPageCache, as which usageWithHotPageCache
                      acts too.
                    enum:
                    - usageWithHotPageCache
                    - usageWithPageCache
                    - usageWithoutPageCache
                    type: string
          status:
            description: The agent's latest report.
            type: object
            properties:
              updateTime:
                description: When the agent last reported. After degradeTimeMinutes without a report, the node stops
                  lending.
                type: string
                format: date-time
              nodeMetric:
                description: The use of the node as a whole.
                type: object
                properties:
                  nodeUsage:
                    description: Mean use of the whole node, over aggregateDurationSeconds.
                    type: object
                    properties:
                      resources:
                        description: cpu and memory, as quantities such as 250m and 1073741824.
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        description: Never written.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  systemUsage:
                    description: Mean use outside all pods and host applications, over aggregateDurationSeconds.
                    type: object
                    properties:
                      resources:
                        description: cpu and memory, as quantities such as 250m and 1073741824.
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        description: Never written.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  aggregatedNodeUsages:
                    description: The node's percentiles for each window. They are empty until samples span half
                      of it.
                    type: array
                    items:
                      type: object
                      properties:
                        duration:
                          description: The window, such as 5m0s.
                          type: string
                        usage:
                          description: 'By statistic: avg, p50, p90, p95 and p99.'
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              resources:
                                description: cpu and memory, as quantities such as 250m and 1073741824.
                                type: object
                                additionalProperties:
                                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                              devices:
                                description: Never written.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                  aggregatedSystemUsages:
                    description: The percentiles of systemUsage for each window. They are empty until samples span
                      half of it.
                    type: array
                    items:
                      type: object
                      properties:
                        duration:
                          description: The window, such as 5m0s.
                          type: string
                        usage:
                          description: 'By statistic: avg, p50, p90, p95 and p99.'
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              resources:
                                description: cpu and memory, as quantities such as 250m and 1073741824.
                                type: object
                                additionalProperties:
                                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                              devices:
                                description: Never written.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                  numaUsages:
                    description: 'Never written: use is not measured by NUMA node.'
                    type: array
                    items:
                      type: object
                      required:
                      - numaNodeID
                      properties:
                        numaNodeID:
                          description: The NUMA node's number.
                          type: integer
                        nodeUsage:
                          description: Its whole use.
                          type: object
                          properties:
                            resources:
                              description: cpu and memory, as quantities such as 250m and 1073741824.
                              type: object
                              additionalProperties:
                                pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                            devices:
                              description: Never written.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                        systemUsage:
                          description: Its use outside pods.
                          type: object
                          properties:
                            resources:
                              description: cpu and memory, as quantities such as 250m and 1073741824.
                              type: object
                              additionalProperties:
                                pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                            devices:
                              description: Never written.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
              podsMetric:
                description: The use of each running pod.
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      description: The pod's namespace.
                      type: string
                    name:
                      description: The pod's name.
                      type: string
                    podUsage:
                      description: Its mean use, over aggregateDurationSeconds.
                      type: object
                      properties:
                        resources:
                          description: cpu and memory, as quantities such as 250m and 1073741824.
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                        devices:
                          description: Never written.
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    priority:
                      description: 'Its priority class, given or implied: koord-prod, koord-mid, koord-batch or
                        koord-free.'
                      type: string
                    qos:
                      description: 'Its QoS class, given or implied: LSE, LSR, LS, BE or SYSTEM.'
                      type: string
                    extensions:
                      description: Never written.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    containers:
                      description: The use of each of its containers, for the recommender.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            description: The container's name.
                            type: string
                          usage:
                            description: Its mean cpu and its largest working set as memory, since the last report
                              but over 5 minutes at most.
                            type: object
                            additionalProperties:
                              pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
              hostApplicationMetric:
                description: The use of each host application in the NodeSLO.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Its name in the NodeSLO.
                      type: string
                    usage:
                      description: Its mean use, over aggregateDurationSeconds.
                      type: object
                      properties:
                        resources:
                          description: cpu and memory, as quantities such as 250m and 1073741824.
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                        devices:
                          description: Never written.
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    priority:
                      description: Its priority class, given or implied.
                      type: string
                    qos:
                      description: Its QoS class, if it was given one.
                      type: string
              prodReclaimableMetric:
                description: What services request and are predicted never to use. Mid resources come from it.
                type: object
                properties:
                  resource:
                    description: The predicted amounts.
                    type: object
                    properties:
                      resources:
                        description: cpu and memory, as quantities such as 250m and 1073741824.
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        description: Never written.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
              prodPeakMetric:
                description: The most that services are predicted to use. It is only for you to read.
                type: object
                properties:
                  resource:
                    description: The predicted amounts.
                    type: object
                    properties:
                      resources:
                        description: cpu and memory, as quantities such as 250m and 1073741824.
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        description: Never written.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
              cpuInfo:
                description: What the node's CPU normalization ratio is looked up by.
                type: object
                properties:
                  cpuModel:
                    description: The model's name, as in /proc/cpuinfo.
                    type: string
                  hyperThreadEnabled:
                    description: Whether cores have sibling threads.
                    type: boolean
                  turboEnabled:
                    description: Whether Intel's turbo is on.
                    type: boolean
              cgroups:
                description: What the agent has changed on the node.
                type: object
                properties:
                  changedFiles:
                    description: How many values it has recorded, to put them back later.
                    type: integer
                  cleanedFor:
                    description: The last `koordctl cleanup` that the agent carried out.
                    type: string
              kernel:
                description: What the agent found when it started.
                type: object
                properties:
                  release:
                    description: The kernel's release, as from `uname -r`.
                    type: string
                  cgroupVersion:
                    description: 1 or 2.
                    type: integer
                  supports:
                    description: The optional mechanisms that it has, such as cfsBurst, cpuIdle and memoryProtection.
                    type: array
                    items:
                      type: string
                  unavailable:
                    description: For some mechanisms that it lacks, the reason.
                    type: object
                    additionalProperties:
                      type: string
              features:
                description: How the agent protects services, feature by feature.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The feature, such as BECPUSuppress or MemoryQoS.
                      type: string
                    mechanism:
                      description: What is in force, or `off`.
                      type: string
                    message:
                      description: The latest decision, and why.
                      type: string
                    problem:
                      description: What the settings ask for and the node does not get.
                      type: string
              liveChanges:
                description: What became of each live change to a pod on the node.
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      description: The pod's namespace.
                      type: string
                    name:
                      description: The pod's name.
                      type: string
                    phase:
                      description: Disabled, Refused, Failed, Pending, Superseded or Applied.
                      type: string
                    message:
                      description: Why it is in that phase.
                      type: string
                    source:
                      description: The Cgroups object as NAMESPACE/NAME, or `annotation` for the pod's own.
                      type: string
                    sourceUID:
                      description: The UID of the Cgroups object.
                      type: string
                    generation:
                      description: The generation of the Cgroups object that this answers.
                      type: integer
          apiVersion:
            type: string
          kind:
            type: string
