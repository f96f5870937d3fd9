# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names:
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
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
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Node
      type: string
      jsonPath: .status.nodeName
    - name: TTL
      type: string
      jsonPath: .spec.ttl
    - name: Expires
      type: string
      jsonPath: .spec.expires
    schema:
      openAPIV3Schema:
        description: Holds capacity on a node for pods that do not exist yet.
        type: object
        properties:
          metadata:
            type: object
          spec:
            type: object
            required:
            - template
            - owners
            properties:
              template:
                description: A pod template, which says what to reserve and where.
                x-kubernetes-preserve-unknown-fields: true
              owners:
                description: The pods that may use it.
                type: array
                minItems: 1
                items:
                  description: A pod must fit every part that is given.
                  type: object
                  properties:
                    object:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        uid:
                          type: string
                        resourceVersion:
                          type: string
                        fieldPath:
                          type: string
                    controller:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        uid:
                          type: string
                        controller:
                          type: boolean
                        blockOwnerDeletion:
                          type: boolean
                    labelSelector:
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must have these values.
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          description: Tests that must all hold.
                          type: array
                          items:
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                description: The label to test.
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                type: string
                              values:
                                description: Required for In and NotIn, otherwise empty.
                                type: array
                                items:
                                  type: string
              ttl:
                description: How long it lasts after its creation. 0s means for ever.
                type: string
                default: 24h
              expires:
                description: When it ends, whatever its ttl.
                type: string
                format: date-time
              allocateOnce:
                description: Whether the first owner uses it up.
                type: boolean
                default: true
              allocatePolicy:
                enum:
                - Aligned
                - Restricted
                type: string
              preAllocation:
                description: Reserve capacity that running pods still hold.
                type: boolean
              preAllocationPolicy:
                type: object
                properties:
                  mode:
                    enum:
                    - Cluster
                    - Default
                    type: string
                  enableMultiple:
                    type: boolean
              unschedulable:
                description: Closed to new owners.
                type: boolean
              taints:
                type: array
                items:
                  type: object
                  required:
                  - key
                  - effect
                  properties:
                    key:
                      type: string
                    effect:
                      type: string
                    value:
                      type: string
                    timeAdded:
                      type: string
                      format: date-time
          status:
            type: object
            properties:
              phase:
                description: Pending, Available, Succeeded or Failed.
                type: string
                default: Pending
              nodeName:
                type: string
              allocatable:
                type: object
                additionalProperties:
                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
              allocated:
                type: object
                additionalProperties:
                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
              assigned:
                description: Its CPUs and devices, as a pod's annotations have them.
                type: object
                additionalProperties:
                  type: string
              currentOwners:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    name:
                      type: string
                    uid:
                      type: string
                    resourceVersion:
                      type: string
                    fieldPath:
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
          apiVersion:
            type: string
          kind:
            type: string
