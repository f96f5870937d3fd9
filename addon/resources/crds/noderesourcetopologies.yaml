# Generated from koord/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    singular: noderesourcetopology
    shortNames:
    - node-res-topo
  versions:
  - name: v1alpha1
    served: true
    storage: false
    additionalPrinterColumns:
    - name: Policy
      type: string
      jsonPath: .topologyPolicies[0]
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A node's NUMA zones. Its annotations list the CPUs, and the pools that pods share.
        type: object
        properties:
          metadata:
            type: object
          topologyPolicies:
            description: The kubelet's topology policy.
            type: array
            items:
              type: string
          zones:
            type: array
            items:
              type: object
              required:
              - name
              - type
              properties:
                name:
                  description: node- and the number of the NUMA node.
                  type: string
                type:
                  type: string
                parent:
                  type: string
                costs:
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        type: string
                      value:
                        type: integer
                attributes:
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                resources:
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - capacity
                    - allocatable
                    - available
                    properties:
                      name:
                        type: string
                      capacity:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      allocatable:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      available:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
          apiVersion:
            type: string
          kind:
            type: string
  - name: v1alpha2
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Policy
      type: string
      jsonPath: .topologyPolicies[0]
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A node's NUMA zones, in the version that is stored. Other projects read and write this one.
        type: object
        properties:
          metadata:
            type: object
          topologyPolicies:
            description: The kubelet's topology policy.
            type: array
            items:
              type: string
          zones:
            type: array
            items:
              type: object
              required:
              - name
              - type
              properties:
                name:
                  description: node- and the number of the NUMA node.
                  type: string
                type:
                  type: string
                parent:
                  type: string
                costs:
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        type: string
                      value:
                        type: integer
                attributes:
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                resources:
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - capacity
                    - allocatable
                    - available
                    properties:
                      name:
                        type: string
                      capacity:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      allocatable:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      available:
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
          attributes:
            type: array
            items:
              type: object
              required:
              - name
              - value
              properties:
                name:
                  type: string
                value:
                  type: string
          apiVersion:
            type: string
          kind:
            type: string
