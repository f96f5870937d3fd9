# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: devices.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names:
    kind: Device
    listKind: DeviceList
    plural: devices
    singular: device
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Model
      type: string
      jsonPath: .metadata.labels.node\.koordinator\.sh/gpu-model
    - name: Driver
      type: string
      jsonPath: .metadata.labels.node\.koordinator\.sh/gpu-driver-version
    - name: Fault
      type: string
      jsonPath: .spec.devices[*].conditions[?(@.status=="False")].reason
    - name: Vendor
      type: string
      jsonPath: .metadata.labels.node\.koordinator\.sh/gpu-vendor
      priority: 1
    - name: Memory
      type: string
      jsonPath: .spec.devices[*].resources.koordinator\.sh/gpu-memory
      priority: 1
    - name: Message
      type: string
      jsonPath: .spec.devices[*].conditions[?(@.status=="False")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: The devices of the node of the same name.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: The agent writes the NVIDIA GPUs, and keeps entries of other types.
            type: object
            properties:
              devices:
                description: One entry for each device. The scheduler reads the first 256.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: gpu, rdma or fpga. The scheduler ignores any other.
                      type: string
                    id:
                      description: Its identifier, unique within its type. For a GPU it is the UUID, which the container
                        gets.
                      type: string
                    minor:
                      description: 'Its number, unique within its type: the N of /dev/nvidiaN. The scheduler ignores
                        a device with none.'
                      type: integer
                    moduleID:
                      description: No effect.
                      type: integer
                    labels:
                      description: What the selector in a pod's device-allocate-hint chooses it by.
                      type: object
                      additionalProperties:
                        type: string
                    health:
                      description: Whether it may be given to pods, and counts in the node's totals. Default false.
                      type: boolean
                    resources:
                      description: 'What it offers, under koordinator.sh/: gpu-memory in bytes, and gpu-core, gpu-memory-ratio,
                        rdma or fpga in percent.'
                      type: object
                      additionalProperties:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                    topology:
                      description: Where it is attached. Pods get devices that are close to each other and to their
                        CPUs.
                      type: object
                      required:
                      - socketID
                      - nodeID
                      - pcieID
                      properties:
                        socketID:
                          description: Its CPU socket, or -1 if that is not known. No effect on placement.
                          type: integer
                        nodeID:
                          description: Its NUMA node, or -1 if that is not known.
                          type: integer
                        pcieID:
                          description: The topmost PCIe switch above it, or else its root complex.
                          type: string
                        busID:
                          description: Its own PCI address, such as 0000:3b:00.0.
                          type: string
                    vfGroups:
                      description: Its virtual functions, in groups.
                      type: array
                      items:
                        type: object
                        properties:
                          labels:
                            description: What the vfSelector in a pod's device-allocate-hint chooses the group by.
                            type: object
                            additionalProperties:
                              type: string
                          vfs:
                            description: The functions. Each goes to one pod.
                            type: array
                            items:
                              type: object
                              required:
                              - minor
                              properties:
                                minor:
                                  description: Its number.
                                  type: integer
                                busID:
                                  description: Its PCI address.
                                  type: string
                    conditions:
                      description: The agent keeps Healthy, with the reason Xid and a number, Lost, MIGEnabled or
                        DriverDown if it is not.
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            description: What it is about.
                            type: string
                          status:
                            description: True or False.
                            type: string
                          reason:
                            description: A code for the cause.
                            type: string
                          message:
                            description: The cause, in words.
                            type: string
                          lastProbeTime:
                            description: When it last changed in any way. Not set in a Device.
                            type: string
                            format: date-time
                          lastTransitionTime:
                            description: Since when it has had this status.
                            type: string
                            format: date-time
                          observedGeneration:
                            description: No effect.
                            type: integer
          status:
            description: Never written.
            type: object
            properties:
              allocations:
                description: 'Never written: each pod''s annotation device-allocated says what it holds.'
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: The type of device.
                      type: string
                    entries:
                      description: One for each pod.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            description: The pod's name.
                            type: string
                          namespace:
                            description: The pod's namespace.
                            type: string
                          uuid:
                            description: The pod's UID.
                            type: string
                          minors:
                            description: The devices that it holds.
                            type: array
                            items:
                              type: integer
          apiVersion:
            type: string
          kind:
            type: string
