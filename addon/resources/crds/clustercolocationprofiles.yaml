# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercolocationprofiles.config.koordinator.sh
spec:
  group: config.koordinator.sh
  scope: Cluster
  names:
    kind: ClusterColocationProfile
    listKind: ClusterColocationProfileList
    plural: clustercolocationprofiles
    singular: clustercolocationprofile
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: QoS
      type: string
      jsonPath: .spec.qosClass
    - name: Priority
      type: string
      jsonPath: .spec.priorityClassName
    - name: Scheduler
      type: string
      jsonPath: .spec.schedulerName
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Audit
      type: string
      jsonPath: .metadata.annotations.config\.koordinator\.sh/audit
    - name: Probability
      type: string
      jsonPath: .spec.probability
      priority: 1
    - name: Namespaces
      type: string
      jsonPath: .spec.namespaceSelector
      priority: 1
    - name: Pods
      type: string
      jsonPath: .spec.selector
      priority: 1
    schema:
      openAPIV3Schema:
        description: Gives matching pods a QoS class, a priority, a scheduler and batch resources as they are created.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: Which new pods to change, and how. Profiles apply in name order.
            type: object
            properties:
              namespaceSelector:
                description: Namespaces whose pods may match. Absent or empty matches all.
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
              selector:
                description: Pods that match, by their labels. Absent or empty matches all.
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
              probability:
                description: Percent of matching pods to change, from 0 to 100, as 30 or "30%". Default 100.
                anyOf:
                - type: integer
                - type: string
                x-kubernetes-int-or-string: true
              labels:
                description: Labels to set on the pod, over any that it has.
                type: object
                additionalProperties:
                  type: string
              annotations:
                description: Annotations to set on the pod, over any that it has.
                type: object
                additionalProperties:
                  type: string
              labelKeysMapping:
                description: Labels to copy, from source key to target key. A missing source is skipped.
                type: object
                additionalProperties:
                  type: string
              annotationKeysMapping:
                description: Annotations to copy, from source key to target key. A missing source is skipped.
                type: object
                additionalProperties:
                  type: string
              labelSuffixes:
                description: Text to append to the value of each of these labels that the pod has.
                type: object
                additionalProperties:
                  type: string
              schedulerName:
                description: 'The scheduler that places the pod, such as koord-scheduler. Default: the pod''s own.'
                type: string
              qosClass:
                description: 'The label koordinator.sh/qosClass: LSE, LSR, LS, BE or SYSTEM. Batch pods are BE.'
                enum:
                - BE
                - LS
                - LSE
                - LSR
                - SYSTEM
                type: string
              priorityClassName:
                description: An existing PriorityClass, such as koord-batch. In the batch or mid band, CPU and memory
                  are translated.
                type: string
              koordinatorPriority:
                description: The label koordinator.sh/priority, which ranks pods of one priority for eviction. The
                  lowest goes first.
                type: integer
                minimum: -2147483648
                maximum: 2147483647
              patch:
                description: A strategic merge patch for the whole pod, applied last.
                x-kubernetes-preserve-unknown-fields: true
          status:
            description: Always empty.
            type: object
          apiVersion:
            type: string
          kind:
            type: string
