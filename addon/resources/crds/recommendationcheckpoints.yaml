# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: recommendationcheckpoints.analysis.koordinator.sh
spec:
  group: analysis.koordinator.sh
  scope: Namespaced
  names:
    kind: RecommendationCheckpoint
    listKind: RecommendationCheckpointList
    plural: recommendationcheckpoints
    singular: recommendationcheckpoint
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Kind
      type: string
      jsonPath: .metadata.ownerReferences[0].kind
    - name: Owner
      type: string
      jsonPath: .metadata.ownerReferences[0].name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The manager's history of one workload's use, named after that workload's UID.
        type: object
        properties:
          metadata:
            type: object
          data:
            description: JSON, whose key `version` gives its format.
            type: string
          setAside:
            description: Earlier data that could not be read.
            type: string
          apiVersion:
            type: string
          kind:
            type: string
