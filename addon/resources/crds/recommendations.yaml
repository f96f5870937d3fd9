# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: recommendations.analysis.koordinator.sh
spec:
  group: analysis.koordinator.sh
  scope: Namespaced
  names:
    kind: Recommendation
    listKind: RecommendationList
    plural: recommendations
    singular: recommendation
    shortNames:
    - recom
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
    - name: Type
      type: string
      jsonPath: .spec.target.type
    - name: Kind
      type: string
      jsonPath: .spec.target.workload.kind
    - name: Name
      type: string
      jsonPath: .spec.target.workload.name
    - name: LastUpdateTime
      type: date
      jsonPath: .status.updateTime
    - name: CPU
      type: string
      jsonPath: .status.podStatus.containerStatuses[0].resources.cpu
    - name: Memory
      type: string
      jsonPath: .status.podStatus.containerStatuses[0].resources.memory
    - name: History
      type: string
      jsonPath: .status.conditions[?(@.type=="LowConfidence")].reason
    - name: Container
      type: string
      jsonPath: .status.podStatus.containerStatuses[0].containerName
      priority: 1
    - name: Problem
      type: string
      jsonPath: .status.conditions[?(@.status=="True")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Asks what the containers of a workload, or of some pods, should request. You create it.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: What the advice is for.
            type: object
            required:
            - target
            properties:
              target:
                description: The pods to advise on.
                type: object
                required:
                - type
                properties:
                  type:
                    description: 'workload or podSelector: which of those fields counts.'
                    type: string
                  workload:
                    description: A Deployment, StatefulSet or DaemonSet in the same namespace.
                    type: object
                    required:
                    - kind
                    - name
                    properties:
                      apiVersion:
                        description: apps/v1. It need not be given.
                        type: string
                      kind:
                        description: Deployment, StatefulSet or DaemonSet.
                        type: string
                      name:
                        description: Its name.
                        type: string
                  podSelector:
                    description: Pods of any kind in the same namespace. A change starts the history again.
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
          status:
            description: The advice, and how far it can be trusted. The manager writes it.
            type: object
            properties:
              updateTime:
                description: When this was last written.
                type: string
                format: date-time
              conditions:
                description: How far the advice can be trusted.
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      description: LowConfidence, NoObjectsMatched, FetchingHistory or ConfigUnsupported.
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
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: Never written.
                      type: integer
              podStatus:
                description: The advice.
                type: object
                properties:
                  containerStatuses:
                    description: For each container that has been measured.
                    type: array
                    items:
                      type: object
                      properties:
                        containerName:
                          description: The container, in every replica.
                          type: string
                        usage:
                          description: Its mean cpu and peak memory, as quantities.
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                        message:
                          description: How the advice came about.
                          type: string
                        resources:
                          description: The cpu and memory that it should request.
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
          apiVersion:
            type: string
          kind:
            type: string
