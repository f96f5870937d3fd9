# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cgroups.resources.alibabacloud.com
spec:
  group: resources.alibabacloud.com
  scope: Namespaced
  names:
    kind: Cgroups
    listKind: CgroupsList
    plural: cgroups
    singular: cgroups
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Matched
      type: integer
      jsonPath: .status.matchedPods
    - name: Applied
      type: integer
      jsonPath: .status.appliedPods
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    - name: Pod
      type: string
      jsonPath: .spec.pod.name
      priority: 1
    - name: Deployment
      type: string
      jsonPath: .spec.deployment.name
      priority: 1
    schema:
      openAPIV3Schema:
        description: Changes the limits of a pod's or a Deployment's containers while they run, until it is deleted.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: What to change. It needs the addon's parameter liveChanges, and one of these fields.
            type: object
            properties:
              pod:
                description: One pod.
                type: object
                required:
                - name
                properties:
                  containers:
                    description: The containers to change. Each needs cpu, memory, cpuset-cpus or blkio. At most
                      64.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          description: The container's name in the pod.
                          type: string
                        cpu:
                          description: Its CPU limit, such as 2 or 500m, and at least 10m. Its request stays.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        memory:
                          description: Its memory limit, such as 4Gi. One below 1Mi or below its working set is
                            refused.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        cpuset-cpus:
                          description: The CPUs that it runs on, such as 2-3. They are not kept free of other pods.
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        blkio:
                          description: Limits on its disk I/O. On cgroup v1 they miss buffered writes.
                          type: object
                          properties:
                            device_read_bps:
                              description: Bytes read a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_bps:
                              description: Bytes written a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_read_iops:
                              description: Reads a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_iops:
                              description: Writes a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                  name:
                    description: The name of the pod or the Deployment.
                    type: string
                  namespace:
                    description: 'Default: this object''s own. Only an object in the addon''s namespace may name
                      another.'
                    type: string
              pods:
                description: Several pods. At most 64.
                type: array
                maxItems: 64
                items:
                  type: object
                  required:
                  - name
                  properties:
                    containers:
                      description: The containers to change. Each needs cpu, memory, cpuset-cpus or blkio. At most
                        64.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required:
                        - name
                        properties:
                          name:
                            description: The container's name in the pod.
                            type: string
                          cpu:
                            description: Its CPU limit, such as 2 or 500m, and at least 10m. Its request stays.
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Its memory limit, such as 4Gi. One below 1Mi or below its working set is
                              refused.
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          cpuset-cpus:
                            description: The CPUs that it runs on, such as 2-3. They are not kept free of other
                              pods.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          blkio:
                            description: Limits on its disk I/O. On cgroup v1 they miss buffered writes.
                            type: object
                            properties:
                              device_read_bps:
                                description: Bytes read a second, by disk. At most 64.
                                type: array
                                maxItems: 64
                                items:
                                  type: object
                                  required:
                                  - device
                                  - value
                                  properties:
                                    device:
                                      description: Such as /dev/sda. A partition or a logical volume means its disks.
                                      type: string
                                    value:
                                      description: The most in a second, such as 20Mi. 0 is no limit, and a rate
                                        below the agent's floor is refused.
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                              device_write_bps:
                                description: Bytes written a second, by disk. At most 64.
                                type: array
                                maxItems: 64
                                items:
                                  type: object
                                  required:
                                  - device
                                  - value
                                  properties:
                                    device:
                                      description: Such as /dev/sda. A partition or a logical volume means its disks.
                                      type: string
                                    value:
                                      description: The most in a second, such as 20Mi. 0 is no limit, and a rate
                                        below the agent's floor is refused.
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                              device_read_iops:
                                description: Reads a second, by disk. At most 64.
                                type: array
                                maxItems: 64
                                items:
                                  type: object
                                  required:
                                  - device
                                  - value
                                  properties:
                                    device:
                                      description: Such as /dev/sda. A partition or a logical volume means its disks.
                                      type: string
                                    value:
                                      description: The most in a second, such as 20Mi. 0 is no limit, and a rate
                                        below the agent's floor is refused.
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                              device_write_iops:
                                description: Writes a second, by disk. At most 64.
                                type: array
                                maxItems: 64
                                items:
                                  type: object
                                  required:
                                  - device
                                  - value
                                  properties:
                                    device:
                                      description: Such as /dev/sda. A partition or a logical volume means its disks.
                                      type: string
                                    value:
                                      description: The most in a second, such as 20Mi. 0 is no limit, and a rate
                                        below the agent's floor is refused.
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                    name:
                      description: The name of the pod or the Deployment.
                      type: string
                    namespace:
                      description: 'Default: this object''s own. Only an object in the addon''s namespace may name
                        another.'
                      type: string
              deployment:
                description: Each pod of a Deployment, new replicas too.
                type: object
                required:
                - name
                properties:
                  containers:
                    description: The containers to change. Each needs cpu, memory, cpuset-cpus or blkio. At most
                      64.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          description: The container's name in the pod.
                          type: string
                        cpu:
                          description: Its CPU limit, such as 2 or 500m, and at least 10m. Its request stays.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        memory:
                          description: Its memory limit, such as 4Gi. One below 1Mi or below its working set is
                            refused.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        cpuset-cpus:
                          description: The CPUs that it runs on, such as 2-3. They are not kept free of other pods.
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        blkio:
                          description: Limits on its disk I/O. On cgroup v1 they miss buffered writes.
                          type: object
                          properties:
                            device_read_bps:
                              description: Bytes read a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_bps:
                              description: Bytes written a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_read_iops:
                              description: Reads a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_iops:
                              description: Writes a second, by disk. At most 64.
                              type: array
                              maxItems: 64
                              items:
                                type: object
                                required:
                                - device
                                - value
                                properties:
                                  device:
                                    description: Such as /dev/sda. A partition or a logical volume means its disks.
                                    type: string
                                  value:
                                    description: The most in a second, such as 20Mi. 0 is no limit, and a rate below
                                      the agent's floor is refused.
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                  name:
                    description: The name of the pod or the Deployment.
                    type: string
                  namespace:
                    description: 'Default: this object''s own. Only an object in the addon''s namespace may name
                      another.'
                    type: string
          status:
            description: What became of it. The manager writes this from the agents' reports.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that this answers.
                type: integer
              phase:
                description: The first of Disabled, Refused, Failed, Pending, Superseded and Applied that holds
                  for any pod.
                type: string
              message:
                description: Why it is in that phase.
                type: string
              matchedPods:
                description: How many pods it is for.
                type: integer
              appliedPods:
                description: In how many pods it is in force.
                type: integer
              pods:
                description: Up to 20 of its pods, the worst first.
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
          apiVersion:
            type: string
          kind:
            type: string
