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
    schema:
      openAPIV3Schema:
        description: The devices of the node of the same name.
        type: object
        properties:
          metadata:
            type: object
          spec:
            type: object
            properties:
              devices:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: gpu, rdma or fpga.
                      type: string
                    id:
                      type: string
                    minor:
                      type: integer
                    moduleID:
                      type: integer
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    health:
                      description: Whether it may be given to pods.
                      type: boolean
                    resources:
                      type: object
                      additionalProperties:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                    topology:
                      type: object
                      required:
                      - socketID
                      - nodeID
                      - pcieID
                      properties:
                        socketID:
                          type: integer
                        nodeID:
                          description: Its NUMA node, or -1.
                          type: integer
                        pcieID:
                          description: The PCIe switch that it is under.
                          type: string
                        busID:
                          type: string
                    vfGroups:
                      type: array
                      items:
                        type: object
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          vfs:
                            type: array
                            items:
                              type: object
                              required:
                              - minor
                              properties:
                                minor:
                                  type: integer
                                busID:
                                  type: string
                    conditions:
                      type: array
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                          status:
                            type: string
                          reason:
                            type: string
                          message:
                            type: string
                          lastProbeTime:
                            type: string
                            format: date-time
                          lastTransitionTime:
                            type: string
                            format: date-time
                          observedGeneration:
                            type: integer
          status:
            type: object
            properties:
              allocations:
                description: 'Unused: each pod has its own.'
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    entries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          namespace:
                            type: string
                          uuid:
                            type: string
                          minors:
                            type: array
                            items:
                              type: integer
          apiVersion:
            type: string
          kind:
            type: string
