# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: recommendations.autoscaling.alibabacloud.com
spec:
  group: autoscaling.alibabacloud.com
  scope: Namespaced
  names:
    kind: Recommendation
    listKind: RecommendationList
    plural: recommendations
    singular: recommendation
    shortNames:
    - advice
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Kind
      type: string
      jsonPath: .spec.workloadRef.kind
    - name: Workload
      type: string
      jsonPath: .spec.workloadRef.name
    - name: CPU
      type: string
      jsonPath: .status.recommendResources.containerRecommendations[0].target.cpu
    - name: Memory
      type: string
      jsonPath: .status.recommendResources.containerRecommendations[0].target.memory
    - name: History
      type: string
      jsonPath: .status.conditions[?(@.type=="LowConfidence")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Container
      type: string
      jsonPath: .status.recommendResources.containerRecommendations[0].containerName
      priority: 1
    - name: Updated
      type: date
      jsonPath: .status.updateTime
      priority: 1
    - name: Problem
      type: string
      jsonPath: .status.conditions[?(@.status=="True")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: What the containers of one workload should request. The manager makes it, as a RecommendationProfile
          asks.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: What the advice is for.
            type: object
            properties:
              workloadRef:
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
              recommendResources:
                description: The advice.
                type: object
                properties:
                  containerRecommendations:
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
                        target:
                          description: The cpu and memory that it should request.
                          type: object
                          additionalProperties:
                            pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                        originalTarget:
                          description: The target before margins and floors.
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
