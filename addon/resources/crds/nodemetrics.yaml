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
    schema:
      openAPIV3Schema:
        description: The measured CPU and memory use of the node of the same name, and of its pods.
        type: object
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              metricCollectPolicy:
                description: How to measure. The manager copies it from colocation-config.
                type: object
                properties:
                  aggregateDurationSeconds:
                    description: The window of the means.
                    type: integer
                  reportIntervalSeconds:
                    description: The time between reports.
                    type: integer
                  nodeAggregatePolicy:
                    type: object
                    properties:
                      durations:
                        description: Windows for percentiles, such as 5m.
                        type: array
                        items:
                          type: string
                  nodeMemoryCollectPolicy:
                    enum:
                    - usageWithHotPageCache
                    - usageWithPageCache
                    - usageWithoutPageCache
                    type: string
          status:
            type: object
            properties:
              updateTime:
                description: When the agent last reported.
                type: string
                format: date-time
              nodeMetric:
                type: object
                properties:
                  nodeUsage:
                    description: Mean use of the whole node.
                    type: object
                    properties:
                      resources:
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  systemUsage:
                    description: Mean use outside all pods.
                    type: object
                    properties:
                      resources:
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  aggregatedNodeUsages:
                    type: array
                    items:
                      type: object
                      properties:
                        duration:
                          type: string
                        usage:
                          description: 'By statistic: avg, p50, p90, p95 and p99.'
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              resources:
                                type: object
                                additionalProperties:
                                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                              devices:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                  aggregatedSystemUsages:
                    type: array
                    items:
                      type: object
                      properties:
                        duration:
                          type: string
                        usage:
                          description: 'By statistic: avg, p50, p90, p95 and p99.'
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              resources:
                                type: object
                                additionalProperties:
                                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                              devices:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                  numaUsages:
                    type: array
                    items:
                      type: object
                      required:
                      - numaNodeID
                      properties:
                        numaNodeID:
                          type: integer
                        nodeUsage:
                          type: object
                          properties:
                            resources:
                              type: object
                              additionalProperties:
                                pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                            devices:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                        systemUsage:
                          type: object
                          properties:
                            resources:
                              type: object
                              additionalProperties:
                                pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                            devices:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
              podsMetric:
                description: Mean use of each pod.
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      type: string
                    name:
                      type: string
                    podUsage:
                      type: object
                      properties:
                        resources:
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                        devices:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    priority:
                      type: string
                    qos:
                      type: string
                    extensions:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    containers:
                      description: For the recommender.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            description: The container's.
                            type: string
                          usage:
                            description: Mean CPU and largest working set since the last report.
                            type: object
                            additionalProperties:
                              pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
              hostApplicationMetric:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    usage:
                      type: object
                      properties:
                        resources:
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                        devices:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    priority:
                      type: string
                    qos:
                      type: string
              prodReclaimableMetric:
                description: What services request and are predicted never to use.
                type: object
                properties:
                  resource:
                    type: object
                    properties:
                      resources:
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
              prodPeakMetric:
                description: The most that services are predicted to use.
                type: object
                properties:
                  resource:
                    type: object
                    properties:
                      resources:
                        type: object
                        additionalProperties:
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                      devices:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
              cpuInfo:
                description: What the node's CPU normalization ratio is looked up by.
                type: object
                properties:
                  cpuModel:
                    type: string
                  hyperThreadEnabled:
                    type: boolean
                  turboEnabled:
                    type: boolean
              cgroups:
                description: What the agent has changed on the node.
                type: object
                properties:
                  changedFiles:
                    description: Entries in the restore record.
                    type: integer
                  cleanedFor:
                    description: The last `koordctl cleanup` that the agent carried out.
                    type: string
              kernel:
                description: What the agent found when it started.
                type: object
                properties:
                  release:
                    type: string
                  cgroupVersion:
                    type: integer
                  supports:
                    description: The optional mechanisms that it has.
                    type: array
                    items:
                      type: string
                  unavailable:
                    description: Why it cannot use some of the others.
                    type: object
                    additionalProperties:
                      type: string
              features:
                description: How the agent protects services.
                type: array
                items:
                  type: object
                  properties:
                    name:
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
                description: What became of each live change.
                type: array
                items:
                  description: What became of one change to one of the node's pods.
                  type: object
                  properties:
                    namespace:
                      type: string
                    name:
                      type: string
                    phase:
                      type: string
                    message:
                      type: string
                    source:
                      description: The Cgroups object as NAMESPACE/NAME, or `annotation`.
                      type: string
                    sourceUID:
                      type: string
                    generation:
                      type: integer
          apiVersion:
            type: string
          kind:
            type: string
