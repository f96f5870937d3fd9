# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeslos.slo.koordinator.sh
spec:
  group: slo.koordinator.sh
  scope: Cluster
  names:
    kind: NodeSLO
    listKind: NodeSLOList
    plural: nodeslos
    singular: nodeslo
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Thresholds
      type: boolean
      jsonPath: .spec.resourceUsedThresholdWithBE.enable
    - name: Burst
      type: string
      jsonPath: .spec.cpuBurstStrategy.policy
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The settings for the node of the same name. Edit the ConfigMap, not this.
        type: object
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              resourceUsedThresholdWithBE:
                description: When batch work is held back or evicted.
                type: object
                properties:
                  enable:
                    type: boolean
                  cpuSuppressThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuSuppressMinPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuSuppressPolicy:
                    type: string
                  memoryEvictThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  memoryEvictLowerPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  memoryAllocatableEvictThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  memoryAllocatableEvictLowerPercent:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  cpuEvictBESatisfactionUpperPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictBESatisfactionLowerPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictBEUsageThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictTimeWindowSeconds:
                    type: integer
                    minimum: 1
                    maximum: 9007199254740992
                  cpuEvictThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictLowerPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuAllocatableEvictThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  cpuAllocatableEvictLowerPercent:
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  cpuEvictPolicy:
                    type: string
                  evictEnabledPriorityThreshold:
                    type: integer
                    minimum: -2147483648
                    maximum: 2147483647
                  allocatableEvictPriorityThreshold:
                    type: integer
                    minimum: 0
                    maximum: 7999
              resourceQOSStrategy:
                description: How each QoS class shares CPU, memory, disk, cache and network.
                type: object
                properties:
                  policies:
                    type: object
                    properties:
                      cpuPolicy:
                        type: string
                      netQOSPolicy:
                        type: string
                  lsrClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          groupIdentity:
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            type: boolean
                      memoryQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          minLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            type: boolean
                          pageCacheLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            type: boolean
                      blkioQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                type:
                                  type: string
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      type: boolean
                                    modelReadBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          catRangeStartPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Whether pinned containers' memory is moved to their own NUMA nodes.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case.
                            type: string
                          migrateIntervalMinutes:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  lsClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          groupIdentity:
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            type: boolean
                      memoryQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          minLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            type: boolean
                          pageCacheLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            type: boolean
                      blkioQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                type:
                                  type: string
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      type: boolean
                                    modelReadBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          catRangeStartPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Whether pinned containers' memory is moved to their own NUMA nodes.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case.
                            type: string
                          migrateIntervalMinutes:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  beClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          groupIdentity:
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            type: boolean
                      memoryQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          minLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            type: boolean
                          pageCacheLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            type: boolean
                      blkioQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                type:
                                  type: string
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      type: boolean
                                    modelReadBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          catRangeStartPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Whether pinned containers' memory is moved to their own NUMA nodes.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case.
                            type: string
                          migrateIntervalMinutes:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  systemClass:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          groupIdentity:
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            type: boolean
                      memoryQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          minLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            type: boolean
                          pageCacheLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            type: boolean
                      blkioQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                type:
                                  type: string
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      type: boolean
                                    modelReadBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          catRangeStartPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Whether pinned containers' memory is moved to their own NUMA nodes.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case.
                            type: string
                          migrateIntervalMinutes:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  cgroupRoot:
                    type: object
                    properties:
                      cpuQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          groupIdentity:
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            type: boolean
                      memoryQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          minLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            type: boolean
                          pageCacheLimitPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            type: boolean
                      blkioQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          blocks:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                type:
                                  type: string
                                ioCfg:
                                  type: object
                                  properties:
                                    readIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      type: boolean
                                    modelReadBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          catRangeStartPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        type: object
                        properties:
                          enable:
                            type: boolean
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Whether pinned containers' memory is moved to their own NUMA nodes.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case.
                            type: string
                          migrateIntervalMinutes:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
              cpuBurstStrategy:
                description: How far a container may exceed its CPU limit for a moment.
                type: object
                properties:
                  policy:
                    type: string
                  cpuBurstPercent:
                    type: integer
                    minimum: 1
                    maximum: 10000
                  cfsQuotaBurstPercent:
                    type: integer
                    minimum: 100
                    maximum: 9007199254740992
                  cfsQuotaBurstPeriodSeconds:
                    type: integer
                    minimum: -1
                    maximum: 9007199254740992
                  sharePoolThresholdPercent:
                    type: integer
                    minimum: 0
                    maximum: 100
              systemStrategy:
                description: Settings of the whole kernel.
                type: object
                properties:
                  minFreeKbytesFactor:
                    type: integer
                    minimum: 1
                    maximum: 9007199254740992
                  watermarkScaleFactor:
                    type: integer
                    minimum: 1
                    maximum: 400
                  memcgReapBackGround:
                    type: integer
                    minimum: 0
                    maximum: 1
                  pageCacheLimitEnabled:
                    type: integer
                    minimum: 0
                    maximum: 1
                  schedGroupIdentityEnabled:
                    type: integer
                    minimum: -9007199254740992
                    maximum: 9007199254740992
                  schedIdleSaverWmark:
                    type: integer
                    minimum: -9007199254740992
                    maximum: 9007199254740992
                  schedFeatures:
                    type: object
                    additionalProperties:
                      type: boolean
                  totalNetworkBandwidth:
                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    anyOf:
                    - type: integer
                    - type: string
                    x-kubernetes-int-or-string: true
              hostApplications:
                type: array
                items:
                  description: A process that runs outside Kubernetes, in a cgroup of its own.
                  type: object
                  properties:
                    name:
                      type: string
                    priority:
                      type: string
                    qos:
                      type: string
                    cgroupPath:
                      type: object
                      properties:
                        base:
                          description: One of CgroupRoot, Kubepods, KubepodsBurstable, KubepodsBesteffort.
                          type: string
                        parentDir:
                          type: string
                        relativePath:
                          type: string
                    strategy:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              extensions:
                description: For other programs; the manager keeps it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
          status:
            description: Always empty.
            type: object
          apiVersion:
            type: string
          kind:
            type: string
