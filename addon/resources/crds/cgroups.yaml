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
    schema:
      openAPIV3Schema:
        description: Changes the limits of a pod's or a Deployment's containers while they run, until it is deleted.
        type: object
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              pod:
                type: object
                required:
                - name
                properties:
                  containers:
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          type: string
                        cpu:
                          description: Its CPU limit.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        memory:
                          description: Its memory limit.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        cpuset-cpus:
                          description: Its CPUs, such as 2-3.
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        blkio:
                          description: Bytes or operations a second. Zero is no limit.
                          type: object
                          properties:
                            device_read_bps:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_bps:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_read_iops:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_iops:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                  name:
                    type: string
                  namespace:
                    description: This object's own, unless it is in the addon's namespace.
                    type: string
              pods:
                type: array
                maxItems: 64
                items:
                  type: object
                  required:
                  - name
                  properties:
                    containers:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required:
                        - name
                        properties:
                          name:
                            type: string
                          cpu:
                            description: Its CPU limit.
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Its memory limit.
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          cpuset-cpus:
                            description: Its CPUs, such as 2-3.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          blkio:
                            description: Bytes or operations a second. Zero is no limit.
                            type: object
                            properties:
                              device_read_bps:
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
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                              device_write_bps:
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
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                              device_read_iops:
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
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                              device_write_iops:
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
                                      pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                    name:
                      type: string
                    namespace:
                      description: This object's own, unless it is in the addon's namespace.
                      type: string
              deployment:
                description: Means each of its pods.
                type: object
                required:
                - name
                properties:
                  containers:
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          type: string
                        cpu:
                          description: Its CPU limit.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        memory:
                          description: Its memory limit.
                          pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        cpuset-cpus:
                          description: Its CPUs, such as 2-3.
                          anyOf:
                          - type: integer
                          - type: string
                          x-kubernetes-int-or-string: true
                        blkio:
                          description: Bytes or operations a second. Zero is no limit.
                          type: object
                          properties:
                            device_read_bps:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_bps:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_read_iops:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                            device_write_iops:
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
                                    pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                  name:
                    type: string
                  namespace:
                    description: This object's own, unless it is in the addon's namespace.
                    type: string
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              phase:
                description: The first of Disabled, Refused, Failed, Pending, Superseded, Applied that holds for
                  any pod.
                type: string
              message:
                type: string
              matchedPods:
                type: integer
              appliedPods:
                type: integer
              pods:
                description: Some of them, the worst first.
                type: array
                items:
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
          apiVersion:
            type: string
          kind:
            type: string
