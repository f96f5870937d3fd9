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
    - name: Exporter
      type: string
      jsonPath: .metadata.labels.app\.kubernetes\.io/managed-by
    - name: Shared
      type: string
      jsonPath: .metadata.annotations.node\.koordinator\.sh/cpu-shared-pools
      priority: 1
    - name: Kubelet
      type: string
      jsonPath: .metadata.annotations.kubelet\.koordinator\.sh/cpu-manager-policy
      priority: 1
    schema:
      openAPIV3Schema:
        description: A node's NUMA zones. Its annotations list the CPUs, and the pools that pods share.
        type: object
        properties:
          metadata:
            type: object
          topologyPolicies:
            description: The kubelet's topology policy, or None. The scheduler follows it on a node with no policy
              in its labels.
            type: array
            items:
              type: string
          zones:
            description: One for each NUMA node with CPUs that pods may use.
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
                  description: Node, for a NUMA node. The scheduler ignores any other.
                  type: string
                parent:
                  description: No effect. Other exporters name the zone above it here.
                  type: string
                costs:
                  description: No effect. Other exporters list its distances to other zones here.
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        description: The other zone.
                        type: string
                      value:
                        description: The distance to it.
                        type: integer
                attributes:
                  description: No effect. It is for other exporters.
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        description: The attribute's name.
                        type: string
                      value:
                        description: Its value.
                        type: string
                resources:
                  description: What it has. The scheduler reads allocatable, and counts CPUs from the annotation
                    cpu-topology.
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
                        description: cpu, memory, or hugepages- and a size.
                        type: string
                      capacity:
                        description: All of it, in CPUs or bytes.
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      allocatable:
                        description: The capacity, and for memory that less huge pages. What the node reserves is
                          not taken off.
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      available:
                        description: The agent writes allocatable here, whatever pods hold. No effect.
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
    - name: Exporter
      type: string
      jsonPath: .metadata.labels.app\.kubernetes\.io/managed-by
    - name: Shared
      type: string
      jsonPath: .metadata.annotations.node\.koordinator\.sh/cpu-shared-pools
      priority: 1
    - name: Kubelet
      type: string
      jsonPath: .metadata.annotations.kubelet\.koordinator\.sh/cpu-manager-policy
      priority: 1
    schema:
      openAPIV3Schema:
        description: A node's NUMA zones, in the version that is stored. Other projects read and write this one.
        type: object
        properties:
          metadata:
            type: object
          topologyPolicies:
            description: The kubelet's topology policy, or None. The scheduler follows it on a node with no policy
              in its labels.
            type: array
            items:
              type: string
          zones:
            description: One for each NUMA node with CPUs that pods may use.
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
                  description: Node, for a NUMA node. The scheduler ignores any other.
                  type: string
                parent:
                  description: No effect. Other exporters name the zone above it here.
                  type: string
                costs:
                  description: No effect. Other exporters list its distances to other zones here.
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        description: The other zone.
                        type: string
                      value:
                        description: The distance to it.
                        type: integer
                attributes:
                  description: No effect. It is for other exporters.
                  type: array
                  items:
                    type: object
                    required:
                    - name
                    - value
                    properties:
                      name:
                        description: The attribute's name.
                        type: string
                      value:
                        description: Its value.
                        type: string
                resources:
                  description: What it has. The scheduler reads allocatable, and counts CPUs from the annotation
                    cpu-topology.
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
                        description: cpu, memory, or hugepages- and a size.
                        type: string
                      capacity:
                        description: All of it, in CPUs or bytes.
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      allocatable:
                        description: The capacity, and for memory that less huge pages. What the node reserves is
                          not taken off.
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      available:
                        description: The agent writes allocatable here, whatever pods hold. No effect.
                        pattern: ^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
          attributes:
            description: No effect. It is for other exporters.
            type: array
            items:
              type: object
              required:
              - name
              - value
              properties:
                name:
                  description: The attribute's name.
                  type: string
                value:
                  description: Its value.
                  type: string
          apiVersion:
            type: string
          kind:
            type: string
