package main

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

// It declares no key, so that users' edits are never reverted and ack-slo-config is never hidden.
_settings: {
	apiVersion: "v1"
	kind:       "ConfigMap"
	metadata: {name: "slo-controller-config", namespace: parameter.namespace, labels: _partOf}
}
