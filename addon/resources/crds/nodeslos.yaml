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
    - name: Suppress
      type: string
      jsonPath: .spec.resourceUsedThresholdWithBE.cpuSuppressPolicy
    - name: SuppressAt
      type: integer
      jsonPath: .spec.resourceUsedThresholdWithBE.cpuSuppressThresholdPercent
    - name: EvictAt
      type: integer
      jsonPath: .spec.resourceUsedThresholdWithBE.memoryEvictThresholdPercent
    - name: BE-CPUQoS
      type: boolean
      jsonPath: .spec.resourceQOSStrategy.beClass.cpuQOS.enable
      priority: 1
    - name: BE-Idle
      type: integer
      jsonPath: .spec.resourceQOSStrategy.beClass.cpuQOS.schedIdle
      priority: 1
    - name: BE-DiskQoS
      type: boolean
      jsonPath: .spec.resourceQOSStrategy.beClass.blkioQOS.enable
      priority: 1
    - name: LS-MemoryQoS
      type: boolean
      jsonPath: .spec.resourceQOSStrategy.lsClass.memoryQOS.enable
      priority: 1
    schema:
      openAPIV3Schema:
        description: The settings for the node of the same name. Edit the ConfigMap, not this.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: The manager writes it from the ConfigMap, and puts back any edit but to extensions.
            type: object
            properties:
              resourceUsedThresholdWithBE:
                description: When batch work is held back or evicted. From resource-threshold-config.
                type: object
                properties:
                  enable:
                    description: Switches on CPU Suppress, and each evictor that has its threshold and its gate.
                      Default false.
                    type: boolean
                  cpuSuppressThresholdPercent:
                    description: Batch work may have this percentage of the node's CPU, less what all else uses.
                      Default 65. From 0 to 100.
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuSuppressMinPercent:
                    description: 'Batch work may always have this percentage of the node''s CPU. Default: no floor.
                      From 0 to 100.'
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuSuppressPolicy:
                    description: cpuset gives batch work fewer CPUs, cfsQuota a quota, and adaptive every CPU until
                      services wait. Default cpuset.
                    type: string
                  memoryEvictThresholdPercent:
                    description: Batch pods are evicted once the node uses this percentage of its memory. Default
                      70. From 0 to 100.
                    type: integer
                    minimum: 0
                    maximum: 100
                  memoryEvictLowerPercent:
                    description: 'Eviction goes on until the node''s memory use is down to this percentage. Default:
                      2 below its threshold. From 0 to 100.'
                    type: integer
                    minimum: 0
                    maximum: 100
                  memoryAllocatableEvictThresholdPercent:
                    description: 'Pods that opted in are evicted once batch or mid requests pass this percentage
                      of the memory that is lent. It needs the gate MemoryAllocatableEvict. Default: off. At least
                      0.'
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  memoryAllocatableEvictLowerPercent:
                    description: 'Eviction goes on until requests are down to this percentage of the memory that
                      is lent. Default: 2 below its threshold. At least 0.'
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  cpuEvictBESatisfactionUpperPercent:
                    description: Starved batch pods are evicted until the rest may have this percentage of their
                      CPU requests. It must be given with the lower one, above it and below 100. From 0 to 100.
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictBESatisfactionLowerPercent:
                    description: 'Batch pods are starved, and some are evicted, if they may have at most this percentage
                      of their CPU requests. Default: off. Only 1 to 60 works. From 0 to 100.'
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictBEUsageThresholdPercent:
                    description: To be starved, batch pods must use this percentage of the CPU that they may have,
                      unless that is under a core. Default 90. From 0 to 100.
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictTimeWindowSeconds:
                    description: The seconds over which the CPU evictors take their means. More than 3600 acts as
                      3600. Default 1. At least 1.
                    type: integer
                    minimum: 1
                    maximum: 9007199254740992
                  cpuEvictThresholdPercent:
                    description: 'Pods that opted in are evicted once the node uses this percentage of its CPU.
                      It needs the gate CPUEvict. Default: off. From 0 to 100.'
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuEvictLowerPercent:
                    description: 'Eviction goes on until the node''s CPU use is down to this percentage. Default:
                      2 below its threshold. From 0 to 100.'
                    type: integer
                    minimum: 0
                    maximum: 100
                  cpuAllocatableEvictThresholdPercent:
                    description: 'Pods that opted in are evicted once batch or mid requests pass this percentage
                      of the CPU that is lent. It needs the gate CPUAllocatableEvict. Default: off. At least 0.'
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  cpuAllocatableEvictLowerPercent:
                    description: 'Eviction goes on until requests are down to this percentage of the CPU that is
                      lent. Default: 2 below its threshold. At least 0.'
                    type: integer
                    minimum: 0
                    maximum: 9007199254740992
                  cpuEvictPolicy:
                    description: 'What batch pods may have: their tier''s CPUs or quota under evictByRealLimit,
                      and what the node lends under evictByAllocatable. Default evictByRealLimit.'
                    type: string
                  evictEnabledPriorityThreshold:
                    description: The highest spec.priority that MemoryEvict and CPUEvict take. Without it they do
                      nothing.
                    type: integer
                    minimum: -2147483648
                    maximum: 2147483647
                  allocatableEvictPriorityThreshold:
                    description: The highest spec.priority that the allocatable evictors count and take. Without
                      it they do nothing. From 0 to 7999.
                    type: integer
                    minimum: 0
                    maximum: 7999
              resourceQOSStrategy:
                description: How each QoS class shares CPU, memory, disks and cache. From resource-qos-config.
                type: object
                properties:
                  policies:
                    description: Which mechanisms to use.
                    type: object
                    properties:
                      cpuPolicy:
                        description: groupIdentity or coreSched. Default groupIdentity, for which coreSched stands
                          in where it can.
                        type: string
                      netQOSPolicy:
                        description: No effect.
                        type: string
                  lsrClass:
                    description: For LSE and LSR pods, and Guaranteed ones with no label.
                    type: object
                    properties:
                      cpuQOS:
                        description: Its rank in the kernel's CPU scheduler.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          groupIdentity:
                            description: Its cpu.bvt_warp_ns, on a vendor's kernel; the higher runs first. Default
                              2, but -1 for beClass and 0 for systemClass. From -1 to 2.
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            description: With 1, the BestEffort tier gets cpu.idle, under which a kubelet cannot
                              start. Only for beClass. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            description: Under core scheduling, classes that differ in this never share a core.
                              Default true for lsrClass and lsClass.
                            type: boolean
                      memoryQOS:
                        description: Protection and reclaim of its memory. Most of it needs cgroup v2.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Alone, it only starts background reclaim. Default false.
                            type: boolean
                          minLimitPercent:
                            description: 'This percentage of a container''s request is never reclaimed: memory.min.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            description: 'This percentage of a container''s request is reclaimed last: memory.low.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            description: 'A container is slowed past this percentage of the way from request to
                              limit: memory.high. Default 0, which is off. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            description: Background reclaim starts at this percentage of the limit; 0 is off. Default
                              95, but off for systemClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            description: Background reclaim stops this many thousandths of the limit lower. Default
                              20, but 50 for systemClass. From 1 to 1000.
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            description: Shifts its minimum watermark, in percent; the higher reclaims sooner. Alibaba's
                              kernel only. Default -25, but 50 for beClass and 0 for systemClass. From -25 to 50.
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            description: With 1, OOM kills go by priority. Alibaba's kernel only. Default 0. 0 or
                              1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            description: Its OOM priority; the lowest is killed first. Alibaba's kernel only. Default
                              0. From 0 to 12.
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            description: With 1, an OOM kill ends the whole container or pod. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            description: 'Limits each pod''s page cache. Alibaba''s kernel only. Default: on if
                              a limit is given.'
                            type: boolean
                          pageCacheLimitPercent:
                            description: 'The limit on page cache, in percent of the pod''s memory limit. Default:
                              none. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            description: 'The limit on page cache in bytes, which wins over the percentage. Default:
                              none.'
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            description: Whether a pod at its limit on page cache waits for reclaim. Default false.
                            type: boolean
                      blkioQOS:
                        description: Its use of disks. No effect but under beClass and cgroupRoot.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          blocks:
                            description: The settings for each disk. Of two for one disk, the stricter throttle
                              or weight holds.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: A device, such as /dev/sdb or 8:16, or an LVM volume group. It means
                                    the whole disks under that.
                                  type: string
                                type:
                                  description: device or volumegroup. podvolume works only in a pod's annotation.
                                  type: string
                                ioCfg:
                                  description: Throttles and a weight under beClass; the disk's cost model under
                                    cgroupRoot.
                                  type: object
                                  properties:
                                    readIOPS:
                                      description: Reads a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      description: Writes a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      description: Bytes read a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      description: Bytes written a second. Default 0, which is no limit. At least
                                        0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      description: Its weight on a busy disk, against its siblings' 100. It needs
                                        bfq or iocost. Default 100. From 1 to 100.
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      description: 'Under cgroupRoot: with reads slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      description: 'Under cgroupRoot: with writes slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      description: The percentile that is held to readLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      description: The percentile that is held to writeLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      description: 'Under cgroupRoot: all six model fields describe the disk, in
                                        place of the kernel''s guess. Default false.'
                                      type: boolean
                                    modelReadBPS:
                                      description: Bytes that the disk can read a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      description: Bytes that the disk can write a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      description: Sequential reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      description: Sequential writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      description: Random reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      description: Random writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        description: Its share of the L3 cache and of memory bandwidth. It needs agent.resctrl.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          catRangeStartPercent:
                            description: Where the part of the cache that it may fill starts, in percent. Default
                              0. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            description: Where the part of the cache that it may fill ends, in percent. Default
                              100, but 30 for beClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            description: Its memory bandwidth, in percent. Default 100. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        description: 'No effect: it is stored, but the network is not divided.'
                        type: object
                        properties:
                          enable:
                            description: No effect.
                            type: boolean
                          ingressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Moves pinned containers' memory to their own NUMA nodes. It needs agent.memoryLocality.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case. Default none.
                            type: string
                          migrateIntervalMinutes:
                            description: The least minutes between moves. Default 0, which is once. At least 0.
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  lsClass:
                    description: For LS pods, and Burstable ones with no label.
                    type: object
                    properties:
                      cpuQOS:
                        description: Its rank in the kernel's CPU scheduler.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          groupIdentity:
                            description: Its cpu.bvt_warp_ns, on a vendor's kernel; the higher runs first. Default
                              2, but -1 for beClass and 0 for systemClass. From -1 to 2.
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            description: With 1, the BestEffort tier gets cpu.idle, under which a kubelet cannot
                              start. Only for beClass. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            description: Under core scheduling, classes that differ in this never share a core.
                              Default true for lsrClass and lsClass.
                            type: boolean
                      memoryQOS:
                        description: Protection and reclaim of its memory. Most of it needs cgroup v2.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Alone, it only starts background reclaim. Default false.
                            type: boolean
                          minLimitPercent:
                            description: 'This percentage of a container''s request is never reclaimed: memory.min.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            description: 'This percentage of a container''s request is reclaimed last: memory.low.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            description: 'A container is slowed past this percentage of the way from request to
                              limit: memory.high. Default 0, which is off. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            description: Background reclaim starts at this percentage of the limit; 0 is off. Default
                              95, but off for systemClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            description: Background reclaim stops this many thousandths of the limit lower. Default
                              20, but 50 for systemClass. From 1 to 1000.
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            description: Shifts its minimum watermark, in percent; the higher reclaims sooner. Alibaba's
                              kernel only. Default -25, but 50 for beClass and 0 for systemClass. From -25 to 50.
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            description: With 1, OOM kills go by priority. Alibaba's kernel only. Default 0. 0 or
                              1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            description: Its OOM priority; the lowest is killed first. Alibaba's kernel only. Default
                              0. From 0 to 12.
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            description: With 1, an OOM kill ends the whole container or pod. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            description: 'Limits each pod''s page cache. Alibaba''s kernel only. Default: on if
                              a limit is given.'
                            type: boolean
                          pageCacheLimitPercent:
                            description: 'The limit on page cache, in percent of the pod''s memory limit. Default:
                              none. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            description: 'The limit on page cache in bytes, which wins over the percentage. Default:
                              none.'
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            description: Whether a pod at its limit on page cache waits for reclaim. Default false.
                            type: boolean
                      blkioQOS:
                        description: Its use of disks. No effect but under beClass and cgroupRoot.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          blocks:
                            description: The settings for each disk. Of two for one disk, the stricter throttle
                              or weight holds.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: A device, such as /dev/sdb or 8:16, or an LVM volume group. It means
                                    the whole disks under that.
                                  type: string
                                type:
                                  description: device or volumegroup. podvolume works only in a pod's annotation.
                                  type: string
                                ioCfg:
                                  description: Throttles and a weight under beClass; the disk's cost model under
                                    cgroupRoot.
                                  type: object
                                  properties:
                                    readIOPS:
                                      description: Reads a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      description: Writes a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      description: Bytes read a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      description: Bytes written a second. Default 0, which is no limit. At least
                                        0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      description: Its weight on a busy disk, against its siblings' 100. It needs
                                        bfq or iocost. Default 100. From 1 to 100.
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      description: 'Under cgroupRoot: with reads slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      description: 'Under cgroupRoot: with writes slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      description: The percentile that is held to readLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      description: The percentile that is held to writeLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      description: 'Under cgroupRoot: all six model fields describe the disk, in
                                        place of the kernel''s guess. Default false.'
                                      type: boolean
                                    modelReadBPS:
                                      description: Bytes that the disk can read a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      description: Bytes that the disk can write a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      description: Sequential reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      description: Sequential writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      description: Random reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      description: Random writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        description: Its share of the L3 cache and of memory bandwidth. It needs agent.resctrl.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          catRangeStartPercent:
                            description: Where the part of the cache that it may fill starts, in percent. Default
                              0. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            description: Where the part of the cache that it may fill ends, in percent. Default
                              100, but 30 for beClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            description: Its memory bandwidth, in percent. Default 100. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        description: 'No effect: it is stored, but the network is not divided.'
                        type: object
                        properties:
                          enable:
                            description: No effect.
                            type: boolean
                          ingressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Moves pinned containers' memory to their own NUMA nodes. It needs agent.memoryLocality.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case. Default none.
                            type: string
                          migrateIntervalMinutes:
                            description: The least minutes between moves. Default 0, which is once. At least 0.
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  beClass:
                    description: For BE pods, BestEffort ones with no label, and any with batch resources.
                    type: object
                    properties:
                      cpuQOS:
                        description: Its rank in the kernel's CPU scheduler.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          groupIdentity:
                            description: Its cpu.bvt_warp_ns, on a vendor's kernel; the higher runs first. Default
                              2, but -1 for beClass and 0 for systemClass. From -1 to 2.
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            description: With 1, the BestEffort tier gets cpu.idle, under which a kubelet cannot
                              start. Only for beClass. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            description: Under core scheduling, classes that differ in this never share a core.
                              Default true for lsrClass and lsClass.
                            type: boolean
                      memoryQOS:
                        description: Protection and reclaim of its memory. Most of it needs cgroup v2.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Alone, it only starts background reclaim. Default false.
                            type: boolean
                          minLimitPercent:
                            description: 'This percentage of a container''s request is never reclaimed: memory.min.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            description: 'This percentage of a container''s request is reclaimed last: memory.low.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            description: 'A container is slowed past this percentage of the way from request to
                              limit: memory.high. Default 0, which is off. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            description: Background reclaim starts at this percentage of the limit; 0 is off. Default
                              95, but off for systemClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            description: Background reclaim stops this many thousandths of the limit lower. Default
                              20, but 50 for systemClass. From 1 to 1000.
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            description: Shifts its minimum watermark, in percent; the higher reclaims sooner. Alibaba's
                              kernel only. Default -25, but 50 for beClass and 0 for systemClass. From -25 to 50.
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            description: With 1, OOM kills go by priority. Alibaba's kernel only. Default 0. 0 or
                              1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            description: Its OOM priority; the lowest is killed first. Alibaba's kernel only. Default
                              0. From 0 to 12.
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            description: With 1, an OOM kill ends the whole container or pod. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            description: 'Limits each pod''s page cache. Alibaba''s kernel only. Default: on if
                              a limit is given.'
                            type: boolean
                          pageCacheLimitPercent:
                            description: 'The limit on page cache, in percent of the pod''s memory limit. Default:
                              none. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            description: 'The limit on page cache in bytes, which wins over the percentage. Default:
                              none.'
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            description: Whether a pod at its limit on page cache waits for reclaim. Default false.
                            type: boolean
                      blkioQOS:
                        description: Its use of disks. No effect but under beClass and cgroupRoot.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          blocks:
                            description: The settings for each disk. Of two for one disk, the stricter throttle
                              or weight holds.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: A device, such as /dev/sdb or 8:16, or an LVM volume group. It means
                                    the whole disks under that.
                                  type: string
                                type:
                                  description: device or volumegroup. podvolume works only in a pod's annotation.
                                  type: string
                                ioCfg:
                                  description: Throttles and a weight under beClass; the disk's cost model under
                                    cgroupRoot.
                                  type: object
                                  properties:
                                    readIOPS:
                                      description: Reads a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      description: Writes a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      description: Bytes read a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      description: Bytes written a second. Default 0, which is no limit. At least
                                        0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      description: Its weight on a busy disk, against its siblings' 100. It needs
                                        bfq or iocost. Default 100. From 1 to 100.
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      description: 'Under cgroupRoot: with reads slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      description: 'Under cgroupRoot: with writes slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      description: The percentile that is held to readLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      description: The percentile that is held to writeLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      description: 'Under cgroupRoot: all six model fields describe the disk, in
                                        place of the kernel''s guess. Default false.'
                                      type: boolean
                                    modelReadBPS:
                                      description: Bytes that the disk can read a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      description: Bytes that the disk can write a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      description: Sequential reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      description: Sequential writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      description: Random reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      description: Random writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        description: Its share of the L3 cache and of memory bandwidth. It needs agent.resctrl.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          catRangeStartPercent:
                            description: Where the part of the cache that it may fill starts, in percent. Default
                              0. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            description: Where the part of the cache that it may fill ends, in percent. Default
                              100, but 30 for beClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            description: Its memory bandwidth, in percent. Default 100. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        description: 'No effect: it is stored, but the network is not divided.'
                        type: object
                        properties:
                          enable:
                            description: No effect.
                            type: boolean
                          ingressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Moves pinned containers' memory to their own NUMA nodes. It needs agent.memoryLocality.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case. Default none.
                            type: string
                          migrateIntervalMinutes:
                            description: The least minutes between moves. Default 0, which is once. At least 0.
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  systemClass:
                    description: For SYSTEM pods.
                    type: object
                    properties:
                      cpuQOS:
                        description: Its rank in the kernel's CPU scheduler.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          groupIdentity:
                            description: Its cpu.bvt_warp_ns, on a vendor's kernel; the higher runs first. Default
                              2, but -1 for beClass and 0 for systemClass. From -1 to 2.
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            description: With 1, the BestEffort tier gets cpu.idle, under which a kubelet cannot
                              start. Only for beClass. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            description: Under core scheduling, classes that differ in this never share a core.
                              Default true for lsrClass and lsClass.
                            type: boolean
                      memoryQOS:
                        description: Protection and reclaim of its memory. Most of it needs cgroup v2.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Alone, it only starts background reclaim. Default false.
                            type: boolean
                          minLimitPercent:
                            description: 'This percentage of a container''s request is never reclaimed: memory.min.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            description: 'This percentage of a container''s request is reclaimed last: memory.low.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            description: 'A container is slowed past this percentage of the way from request to
                              limit: memory.high. Default 0, which is off. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            description: Background reclaim starts at this percentage of the limit; 0 is off. Default
                              95, but off for systemClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            description: Background reclaim stops this many thousandths of the limit lower. Default
                              20, but 50 for systemClass. From 1 to 1000.
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            description: Shifts its minimum watermark, in percent; the higher reclaims sooner. Alibaba's
                              kernel only. Default -25, but 50 for beClass and 0 for systemClass. From -25 to 50.
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            description: With 1, OOM kills go by priority. Alibaba's kernel only. Default 0. 0 or
                              1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            description: Its OOM priority; the lowest is killed first. Alibaba's kernel only. Default
                              0. From 0 to 12.
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            description: With 1, an OOM kill ends the whole container or pod. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            description: 'Limits each pod''s page cache. Alibaba''s kernel only. Default: on if
                              a limit is given.'
                            type: boolean
                          pageCacheLimitPercent:
                            description: 'The limit on page cache, in percent of the pod''s memory limit. Default:
                              none. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            description: 'The limit on page cache in bytes, which wins over the percentage. Default:
                              none.'
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            description: Whether a pod at its limit on page cache waits for reclaim. Default false.
                            type: boolean
                      blkioQOS:
                        description: Its use of disks. No effect but under beClass and cgroupRoot.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          blocks:
                            description: The settings for each disk. Of two for one disk, the stricter throttle
                              or weight holds.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: A device, such as /dev/sdb or 8:16, or an LVM volume group. It means
                                    the whole disks under that.
                                  type: string
                                type:
                                  description: device or volumegroup. podvolume works only in a pod's annotation.
                                  type: string
                                ioCfg:
                                  description: Throttles and a weight under beClass; the disk's cost model under
                                    cgroupRoot.
                                  type: object
                                  properties:
                                    readIOPS:
                                      description: Reads a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      description: Writes a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      description: Bytes read a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      description: Bytes written a second. Default 0, which is no limit. At least
                                        0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      description: Its weight on a busy disk, against its siblings' 100. It needs
                                        bfq or iocost. Default 100. From 1 to 100.
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      description: 'Under cgroupRoot: with reads slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      description: 'Under cgroupRoot: with writes slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      description: The percentile that is held to readLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      description: The percentile that is held to writeLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      description: 'Under cgroupRoot: all six model fields describe the disk, in
                                        place of the kernel''s guess. Default false.'
                                      type: boolean
                                    modelReadBPS:
                                      description: Bytes that the disk can read a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      description: Bytes that the disk can write a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      description: Sequential reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      description: Sequential writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      description: Random reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      description: Random writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        description: Its share of the L3 cache and of memory bandwidth. It needs agent.resctrl.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          catRangeStartPercent:
                            description: Where the part of the cache that it may fill starts, in percent. Default
                              0. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            description: Where the part of the cache that it may fill ends, in percent. Default
                              100, but 30 for beClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            description: Its memory bandwidth, in percent. Default 100. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        description: 'No effect: it is stored, but the network is not divided.'
                        type: object
                        properties:
                          enable:
                            description: No effect.
                            type: boolean
                          ingressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Moves pinned containers' memory to their own NUMA nodes. It needs agent.memoryLocality.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case. Default none.
                            type: string
                          migrateIntervalMinutes:
                            description: The least minutes between moves. Default 0, which is once. At least 0.
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
                  cgroupRoot:
                    description: For the whole machine. Only blkioQOS has an effect here.
                    type: object
                    properties:
                      cpuQOS:
                        description: Its rank in the kernel's CPU scheduler.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          groupIdentity:
                            description: Its cpu.bvt_warp_ns, on a vendor's kernel; the higher runs first. Default
                              2, but -1 for beClass and 0 for systemClass. From -1 to 2.
                            type: integer
                            minimum: -1
                            maximum: 2
                          schedIdle:
                            description: With 1, the BestEffort tier gets cpu.idle, under which a kubelet cannot
                              start. Only for beClass. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          coreExpeller:
                            description: Under core scheduling, classes that differ in this never share a core.
                              Default true for lsrClass and lsClass.
                            type: boolean
                      memoryQOS:
                        description: Protection and reclaim of its memory. Most of it needs cgroup v2.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Alone, it only starts background reclaim. Default false.
                            type: boolean
                          minLimitPercent:
                            description: 'This percentage of a container''s request is never reclaimed: memory.min.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          lowLimitPercent:
                            description: 'This percentage of a container''s request is reclaimed last: memory.low.
                              Default 0. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          throttlingPercent:
                            description: 'A container is slowed past this percentage of the way from request to
                              limit: memory.high. Default 0, which is off. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkRatio:
                            description: Background reclaim starts at this percentage of the limit; 0 is off. Default
                              95, but off for systemClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          wmarkScalePermill:
                            description: Background reclaim stops this many thousandths of the limit lower. Default
                              20, but 50 for systemClass. From 1 to 1000.
                            type: integer
                            minimum: 1
                            maximum: 1000
                          wmarkMinAdj:
                            description: Shifts its minimum watermark, in percent; the higher reclaims sooner. Alibaba's
                              kernel only. Default -25, but 50 for beClass and 0 for systemClass. From -25 to 50.
                            type: integer
                            minimum: -25
                            maximum: 50
                          priorityEnable:
                            description: With 1, OOM kills go by priority. Alibaba's kernel only. Default 0. 0 or
                              1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          priority:
                            description: Its OOM priority; the lowest is killed first. Alibaba's kernel only. Default
                              0. From 0 to 12.
                            type: integer
                            minimum: 0
                            maximum: 12
                          oomKillGroup:
                            description: With 1, an OOM kill ends the whole container or pod. Default 0. 0 or 1.
                            type: integer
                            minimum: 0
                            maximum: 1
                          pageCacheEnable:
                            description: 'Limits each pod''s page cache. Alibaba''s kernel only. Default: on if
                              a limit is given.'
                            type: boolean
                          pageCacheLimitPercent:
                            description: 'The limit on page cache, in percent of the pod''s memory limit. Default:
                              none. From 0 to 100.'
                            type: integer
                            minimum: 0
                            maximum: 100
                          pageCacheLimitSize:
                            description: 'The limit on page cache in bytes, which wins over the percentage. Default:
                              none.'
                            type: integer
                            minimum: -9007199254740992
                            maximum: 9007199254740992
                          pageCacheReclaimSync:
                            description: Whether a pod at its limit on page cache waits for reclaim. Default false.
                            type: boolean
                      blkioQOS:
                        description: Its use of disks. No effect but under beClass and cgroupRoot.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          blocks:
                            description: The settings for each disk. Of two for one disk, the stricter throttle
                              or weight holds.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: A device, such as /dev/sdb or 8:16, or an LVM volume group. It means
                                    the whole disks under that.
                                  type: string
                                type:
                                  description: device or volumegroup. podvolume works only in a pod's annotation.
                                  type: string
                                ioCfg:
                                  description: Throttles and a weight under beClass; the disk's cost model under
                                    cgroupRoot.
                                  type: object
                                  properties:
                                    readIOPS:
                                      description: Reads a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeIOPS:
                                      description: Writes a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    readBPS:
                                      description: Bytes read a second. Default 0, which is no limit. At least 0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    writeBPS:
                                      description: Bytes written a second. Default 0, which is no limit. At least
                                        0.
                                      type: integer
                                      minimum: 0
                                      maximum: 9007199254740992
                                    ioWeightPercent:
                                      description: Its weight on a busy disk, against its siblings' 100. It needs
                                        bfq or iocost. Default 100. From 1 to 100.
                                      type: integer
                                      minimum: 1
                                      maximum: 100
                                    readLatency:
                                      description: 'Under cgroupRoot: with reads slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    writeLatency:
                                      description: 'Under cgroupRoot: with writes slower than this many microseconds,
                                        the disk is saturated. Default 3000.'
                                      type: integer
                                      minimum: -9007199254740992
                                      maximum: 9007199254740992
                                    readLatencyPercent:
                                      description: The percentile that is held to readLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    writeLatencyPercent:
                                      description: The percentile that is held to writeLatency. Default 95. From
                                        0 to 100.
                                      type: integer
                                      minimum: 0
                                      maximum: 100
                                    enableUserModel:
                                      description: 'Under cgroupRoot: all six model fields describe the disk, in
                                        place of the kernel''s guess. Default false.'
                                      type: boolean
                                    modelReadBPS:
                                      description: Bytes that the disk can read a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteBPS:
                                      description: Bytes that the disk can write a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadSeqIOPS:
                                      description: Sequential reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteSeqIOPS:
                                      description: Sequential writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelReadRandIOPS:
                                      description: Random reads that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                                    modelWriteRandIOPS:
                                      description: Random writes that the disk can do a second. At least 1.
                                      type: integer
                                      minimum: 1
                                      maximum: 9007199254740992
                      resctrlQOS:
                        description: Its share of the L3 cache and of memory bandwidth. It needs agent.resctrl.
                        type: object
                        properties:
                          enable:
                            description: Switches it on. Default false.
                            type: boolean
                          catRangeStartPercent:
                            description: Where the part of the cache that it may fill starts, in percent. Default
                              0. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          catRangeEndPercent:
                            description: Where the part of the cache that it may fill ends, in percent. Default
                              100, but 30 for beClass. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                          mbaPercent:
                            description: Its memory bandwidth, in percent. Default 100. From 0 to 100.
                            type: integer
                            minimum: 0
                            maximum: 100
                      networkQOS:
                        description: 'No effect: it is stored, but the network is not divided.'
                        type: object
                        properties:
                          enable:
                            description: No effect.
                            type: boolean
                          ingressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          ingressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          egressLimit:
                            description: No effect.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      memoryLocality:
                        description: Moves pinned containers' memory to their own NUMA nodes. It needs agent.memoryLocality.
                        type: object
                        properties:
                          policy:
                            description: bestEffort or none, in any case. Default none.
                            type: string
                          migrateIntervalMinutes:
                            description: The least minutes between moves. Default 0, which is once. At least 0.
                            type: integer
                            minimum: 0
                            maximum: 9007199254740992
              cpuBurstStrategy:
                description: How far a service may exceed its CPU limit for a moment. From cpu-burst-config.
                type: object
                properties:
                  policy:
                    description: cpuBurstOnly banks unused quota, cfsQuotaBurstOnly raises the quota, and auto does
                      both. Default none.
                    type: string
                  cpuBurstPercent:
                    description: How much may be banked, in percent of the limit. It is clamped to the quota. Default
                      1000. From 1 to 10000.
                    type: integer
                    minimum: 1
                    maximum: 10000
                  cfsQuotaBurstPercent:
                    description: How high the quota may go, in percent of the limit. Default 300. At least 100.
                    type: integer
                    minimum: 100
                    maximum: 9007199254740992
                  cfsQuotaBurstPeriodSeconds:
                    description: For how many seconds a container may run at its highest quota. Default -1, which
                      is for any time. At least -1.
                    type: integer
                    minimum: -1
                    maximum: 9007199254740992
                  sharePoolThresholdPercent:
                    description: The load of the shared CPUs, in percent, at which quotas come down again. Default
                      50. From 0 to 100.
                    type: integer
                    minimum: 0
                    maximum: 100
              systemStrategy:
                description: Settings of the whole kernel. From system-config. It needs agent.hostSysctls, and what
                  is unset is not written.
                type: object
                properties:
                  minFreeKbytesFactor:
                    description: vm.min_free_kbytes, in ten-thousandths of the memory. Over 2000, or outside 10Mi
                      to 10Gi, it is ignored. At least 1.
                    type: integer
                    minimum: 1
                    maximum: 9007199254740992
                  watermarkScaleFactor:
                    description: vm.watermark_scale_factor, in ten-thousandths of the memory. Below 10 it is ignored.
                      From 1 to 400.
                    type: integer
                    minimum: 1
                    maximum: 400
                  memcgReapBackGround:
                    description: With 1, dead memory cgroups are reaped in the background. Alibaba's kernel only.
                      0 or 1.
                    type: integer
                    minimum: 0
                    maximum: 1
                  pageCacheLimitEnabled:
                    description: With 1, page cache limits can work. Alibaba's kernel only. 0 or 1.
                    type: integer
                    minimum: 0
                    maximum: 1
                  schedGroupIdentityEnabled:
                    description: kernel.sched_group_identity_enabled, 0 or 1. It overrides CPU QoS. Alibaba's kernel
                      only.
                    type: integer
                    minimum: -9007199254740992
                    maximum: 9007199254740992
                  schedIdleSaverWmark:
                    description: kernel.sched_idle_saver_wmark, written as it is given. Alibaba's kernel only.
                    type: integer
                    minimum: -9007199254740992
                    maximum: 9007199254740992
                  schedFeatures:
                    description: Scheduler features to switch on or off, such as HRTICK. It needs debugfs.
                    type: object
                    additionalProperties:
                      type: boolean
                  totalNetworkBandwidth:
                    description: No effect. Default 0.
                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    anyOf:
                    - type: integer
                    - type: string
                    x-kubernetes-int-or-string: true
              hostApplications:
                description: Processes to measure apart from the rest of the system. From host-application-config.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Its name in reports. It must be given, and be unique.
                      type: string
                    priority:
                      description: koord-prod, koord-mid, koord-batch or koord-free. The use of the last two can
                        be lent. Default koord-batch for BE, and else koord-prod.
                      type: string
                    qos:
                      description: LSE, LSR, LS, BE or SYSTEM. It gets that class's group identity and cache share.
                      type: string
                    cgroupPath:
                      description: Its cgroup, base/parentDir/relativePath. Default host-best-effort/NAME for BE,
                        and else host-latency-sensitive/NAME.
                      type: object
                      properties:
                        base:
                          description: CgroupRoot, Kubepods, KubepodsBurstable or KubepodsBesteffort. Default CgroupRoot.
                          type: string
                        parentDir:
                          description: A directory below the base, such as system.slice.
                          type: string
                        relativePath:
                          description: A directory below parentDir, such as yarn.service.
                          type: string
                    strategy:
                      description: No effect.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              extensions:
                description: No effect. It is for other programs, and the manager keeps it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
          status:
            description: Always empty.
            type: object
          apiVersion:
            type: string
          kind:
            type: string
