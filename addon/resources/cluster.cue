package main

import "list"

// We never label, adopt or purge one of these.
_sharedNamespaces: ["default", "kube-node-lease", "kube-public", "kube-system", "vela-system"]

_clusterObjects: [
	// vela never re-applies a component whose objects are all kept, so each has one that is not.
	{
		apiVersion: "rbac.authorization.k8s.io/v1"
		kind:       "ClusterRole"
		metadata: {name: "koordinator:edit-profiles", labels: _partOf}
		rules: [{
			apiGroups: ["config.koordinator.sh"]
			resources: ["clustercolocationprofiles"]
			verbs: ["get", "list", "watch", "create", "update", "patch", "delete"]
		}]
	},
	{
		apiVersion: "rbac.authorization.k8s.io/v1"
		kind:       "ClusterRole"
		metadata: {name: "koordinator:edit-cgroups", labels: _partOf}
		rules: [{
			apiGroups: ["resources.alibabacloud.com"]
			resources: ["cgroups"]
			verbs: ["get", "list", "watch", "create", "update", "patch", "delete"]
		}]
	},
	if !list.Contains(_sharedNamespaces, parameter.namespace) {_namespace},
	// Here it comes before the right that it limits, and goes after it.
	if _manager.enabled && _minor >= 30 for each in _numaInfoFence {each},
	for class in _priorityClasses {class},
	{
		apiVersion: "scheduling.k8s.io/v1"
		kind:       "PriorityClass"
		metadata: {name: "koord-reservation", labels: _partOf}
		value:            1000000000
		preemptionPolicy: "Never"
		description:      "Only for the pods that stand for Reservations."
	},
]

_namespace: {
	apiVersion: "v1"
	kind:       "Namespace"
	metadata: {
		name: parameter.namespace
		// The agent mounts the node's cgroups, which the stricter levels forbid.
		labels: _partOf & {"pod-security.kubernetes.io/enforce": "privileged"}
	}
}

_priorityClasses: [for class in [
	{name: "koord-prod", value: 9000, use: "Services, whose resources are never lent while in use."},
	{name: "koord-mid", value: 7000, use: "Long-running work on mid resources."},
	{name: "koord-batch", value: 5000, use: "Batch work on the CPU and memory that services leave idle."},
	{name: "koord-free", value: 3000, use: "Work with no guarantee at all."},
] {
	apiVersion: "scheduling.k8s.io/v1"
	kind:       "PriorityClass"
	metadata: {name: class.name, labels: _partOf}
	value:            class.value
	preemptionPolicy: "PreemptLowerPriority"
	description:      class.use
}]
