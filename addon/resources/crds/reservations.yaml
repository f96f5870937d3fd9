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
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.status=="False")].reason
    - name: Once
      type: boolean
      jsonPath: .spec.allocateOnce
      priority: 1
    - name: Allocatable
      type: string
      jsonPath: .status.allocatable
      priority: 1
    - name: Allocated
      type: string
      jsonPath: .status.allocated
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.status=="False")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Holds capacity on a node for pods that do not exist yet.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: What to hold, for whom, and for how long.
            type: object
            required:
            - template
            - owners
            properties:
              template:
                description: A pod template. Its requests and host ports are reserved, on a node where such a pod
                  could run.
                x-kubernetes-preserve-unknown-fields: true
              owners:
                description: 'The pods that may use it: those that fit any entry. At least 1.'
                type: array
                minItems: 1
                items:
                  type: object
                  properties:
                    object:
                      description: The pod itself. Each field that is given must match.
                      type: object
                      properties:
                        apiVersion:
                          description: Its group and version, such as v1.
                          type: string
                        kind:
                          description: Its kind, such as Pod.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        uid:
                          description: Its UID, which tells it from a later object of that name.
                          type: string
                        resourceVersion:
                          description: No effect.
                          type: string
                        fieldPath:
                          description: No effect.
                          type: string
                    controller:
                      description: One of the pod's ownerReferences. Each field that is given must match.
                      type: object
                      properties:
                        apiVersion:
                          description: Its group and version, such as apps/v1.
                          type: string
                        kind:
                          description: Its kind, such as ReplicaSet. A Deployment does not own its pods directly.
                          type: string
                        namespace:
                          description: The pod's namespace.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                        controller:
                          description: 'Whether that owner is the pod''s controller. Default: either.'
                          type: boolean
                        blockOwnerDeletion:
                          description: No effect.
                          type: boolean
                    labelSelector:
                      description: The pod's labels, in any namespace.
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
                description: How long it lasts from its creation, placed or not. 0s is for ever. Default 24h.
                type: string
                default: 24h
              expires:
                description: When it ends, whatever its ttl.
                type: string
                format: date-time
              allocateOnce:
                description: Whether the first owner uses it up. Otherwise owners share it. Default true.
                type: boolean
                default: true
              allocatePolicy:
                description: Under Aligned an owner may add the node's free capacity, and under Restricted not.
                  Default Aligned.
                enum:
                - Aligned
                - Restricted
                type: string
              preAllocation:
                description: 'Not supported: with true it stays Pending, and says so. Default false.'
                type: boolean
              preAllocationPolicy:
                description: No effect, as preAllocation is not supported.
                type: object
                properties:
                  mode:
                    description: No effect.
                    enum:
                    - Cluster
                    - Default
                    type: string
                  enableMultiple:
                    description: No effect.
                    type: boolean
              unschedulable:
                description: Closes it to new owners, unless their reservation-affinity tolerates that. Default
                  false.
                type: boolean
              taints:
                description: They close it to owners whose annotation reservation-affinity does not tolerate them.
                type: array
                items:
                  type: object
                  required:
                  - key
                  - effect
                  properties:
                    key:
                      description: The key that a toleration must match.
                      type: string
                    effect:
                      description: NoSchedule or NoExecute, which both only keep new owners out. PreferNoSchedule
                        has no effect.
                      type: string
                    value:
                      description: The value that a toleration must match, unless its operator is Exists.
                      type: string
                    timeAdded:
                      description: No effect.
                      type: string
                      format: date-time
          status:
            description: Where it is, and who uses it. The scheduler's extender writes it.
            type: object
            properties:
              phase:
                description: Pending with no node, then Available, and at last Succeeded if it is used up, or Failed
                  if it expires.
                type: string
                default: Pending
              nodeName:
                description: The node that it is on.
                type: string
              allocatable:
                description: What it holds, by resource.
                type: object
                additionalProperties:
                  pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
              allocated:
                description: How much of allocatable its owners use.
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
                description: The pods that use it.
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      description: Its group and version, such as v1.
                      type: string
                    kind:
                      description: Its kind, such as Pod.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    uid:
                      description: Its UID, which tells it from a later object of that name.
                      type: string
                    resourceVersion:
                      description: No effect.
                      type: string
                    fieldPath:
                      description: No effect.
                      type: string
              conditions:
                description: Scheduled, which says why it has no node; Ready; and FullySupported, if a part of the
                  template is left out.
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
          apiVersion:
            type: string
          kind:
            type: string
