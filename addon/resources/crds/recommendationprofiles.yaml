# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: recommendationprofiles.autoscaling.alibabacloud.com
spec:
  group: autoscaling.alibabacloud.com
  scope: Cluster
  names:
    kind: RecommendationProfile
    listKind: RecommendationProfileList
    plural: recommendationprofiles
    singular: recommendationprofile
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Kinds
      type: string
      jsonPath: .spec.controllerKind
    - name: Namespaces
      type: string
      jsonPath: .spec.enabledNamespaces
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Asks for a Recommendation for each workload of these kinds in these namespaces.
        type: object
        properties:
          metadata:
            type: object
          spec:
            description: A workload must match both lists.
            type: object
            properties:
              controllerKind:
                description: 'The kinds to advise on: Deployment, StatefulSet and DaemonSet. Default: none.'
                type: array
                items:
                  enum:
                  - DaemonSet
                  - Deployment
                  - StatefulSet
                  type: string
              enabledNamespaces:
                description: 'The namespaces to advise in. `*` stands for all. Default: none.'
                type: array
                items:
                  type: string
          apiVersion:
            type: string
          kind:
            type: string
