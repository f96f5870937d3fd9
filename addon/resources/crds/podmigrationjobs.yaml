# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podmigrationjobs.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names:
    kind: PodMigrationJob
    listKind: PodMigrationJobList
    plural: podmigrationjobs
    singular: podmigrationjob
    shortNames:
    - pmj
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
    - name: Status
      type: string
      jsonPath: .status.status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Node
      type: string
      jsonPath: .status.nodeName
    - name: PodNamespace
      type: string
      jsonPath: .spec.podRef.namespace
    - name: Pod
      type: string
      jsonPath: .spec.podRef.name
    - name: NewPod
      type: string
      jsonPath: .status.podRef.name
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Mode
      type: string
      jsonPath: .spec.mode
      priority: 1
    - name: Trigger
      type: string
      jsonPath: .metadata.annotations.koordinator\.sh/evict-trigger
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Moves one pod to another node.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: Which pod to move, and how. It needs the descheduler.
            type: object
            required:
            - podRef
            properties:
              podRef:
                description: The pod, by namespace and name. Without a uid, it is the one that had the name when
                  the job was made.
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
              mode:
                description: 'ReservationFirst or EvictDirectly. Default: the descheduler''s defaultJobMode, which
                  is ReservationFirst.'
                type: string
              paused:
                description: While it is true, the job neither acts nor expires. Default false.
                type: boolean
              ttl:
                description: How long the job may take from its creation, such as 5m. Default 25m.
                type: string
              reservationOptions:
                description: How the new place is held, under ReservationFirst.
                type: object
                properties:
                  reservationRef:
                    description: 'A Reservation to use, by its name. Default: the job makes one.'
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
                  template:
                    description: The metadata and spec of a Reservation. They replace those parts of the one that
                      the job makes.
                    x-kubernetes-preserve-unknown-fields: true
                  preemptionOptions:
                    description: No effect.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              deleteOptions:
                description: 'Passed on with the eviction or deletion. Default: the descheduler''s defaultDeleteOptions.'
                type: object
                properties:
                  apiVersion:
                    description: v1. It need not be given.
                    type: string
                  kind:
                    description: DeleteOptions. It need not be given.
                    type: string
                  dryRun:
                    description: With All, the API server only checks the request. The pod stays, and the job runs
                      out of time.
                    type: array
                    items:
                      type: string
                  gracePeriodSeconds:
                    description: 'The seconds that the pod has to end. Default: its terminationGracePeriodSeconds.'
                    type: integer
                  ignoreStoreReadErrorWithClusterBreakingPotential:
                    description: Kubernetes' switch for deleting a corrupt object. Leave it unset.
                    type: boolean
                  orphanDependents:
                    description: 'Kubernetes'' older form of propagationPolicy: Orphan.'
                    type: boolean
                  preconditions:
                    description: 'No effect: the pod''s own UID always takes its place.'
                    type: object
                    properties:
                      uid:
                        description: No effect.
                        type: string
                      resourceVersion:
                        description: No effect.
                        type: string
                  propagationPolicy:
                    description: Orphan, Background or Foreground, for the objects that the pod owns.
                    type: string
          status:
            description: How far the move has come. The descheduler writes it.
            type: object
            properties:
              phase:
                description: Pending, Running, Succeeded, Failed or Aborted. Set it to Aborted to call the job off.
                type: string
              status:
                description: The type of the latest condition, or Complete.
                type: string
              reason:
                description: A code for why it waits or has failed, such as WaitForLimit or Unschedulable.
                type: string
              message:
                description: Why it waits or has failed, in words.
                type: string
              conditions:
                description: Its steps, such as ReservationCreated, ReservationScheduled, Eviction and BoundPodReady.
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
              nodeName:
                description: The node that the pod moves to. Not set under EvictDirectly.
                type: string
              podRef:
                description: The pod that has taken the reserved place. Not set under EvictDirectly.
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
              preemptedPodsRef:
                description: 'Never written: a job preempts no pod.'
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
              preemptedPodsReservation:
                description: 'Never written: a job preempts no pod.'
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      description: Its namespace.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    nodeName:
                      description: Its node.
                      type: string
                    phase:
                      description: Its phase.
                      type: string
                    preemptedPodRef:
                      description: The pod that was preempted.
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
                    podsRef:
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
          apiVersion:
            type: string
          kind:
            type: string
