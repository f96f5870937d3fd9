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
    schema:
      openAPIV3Schema:
        description: Moves one pod to another node.
        type: object
        properties:
          metadata:
            type: object
          spec:
            type: object
            required:
            - podRef
            properties:
              podRef:
                description: The pod to move.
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
              mode:
                description: ReservationFirst, the default, or EvictDirectly.
                type: string
              paused:
                description: Holds the job back.
                type: boolean
              ttl:
                description: How long it may take, such as 5m.
                type: string
              reservationOptions:
                type: object
                properties:
                  reservationRef:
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
                  template:
                    x-kubernetes-preserve-unknown-fields: true
                  preemptionOptions:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              deleteOptions:
                type: object
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  dryRun:
                    type: array
                    items:
                      type: string
                  gracePeriodSeconds:
                    type: integer
                  ignoreStoreReadErrorWithClusterBreakingPotential:
                    type: boolean
                  orphanDependents:
                    type: boolean
                  preconditions:
                    type: object
                    properties:
                      uid:
                        type: string
                      resourceVersion:
                        type: string
                  propagationPolicy:
                    type: string
          status:
            type: object
            properties:
              phase:
                description: Pending, Running, Succeeded, Failed or Aborted.
                type: string
              status:
                type: string
              reason:
                type: string
              message:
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
              nodeName:
                type: string
              podRef:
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
              preemptedPodsRef:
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
              preemptedPodsReservation:
                type: array
                items:
                  type: object
                  properties:
                    namespace:
                      type: string
                    name:
                      type: string
                    nodeName:
                      type: string
                    phase:
                      type: string
                    preemptedPodRef:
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
                    podsRef:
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
          apiVersion:
            type: string
          kind:
            type: string
