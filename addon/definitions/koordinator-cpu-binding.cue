import "encoding/json"

"koordinator-cpu-binding": {
	type:        "trait"
	description: "Pins a workload's pods to CPUs, and keeps their CPUs, memory and GPUs in one NUMA node."
	attributes: {
		podDisruptive: true
		appliesToWorkloads: ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch", "pods"]
	}
}

template: {
	_kind:        context.output.kind
	_hasTemplate: context.output.spec.template.spec.containers != _|_
	_own: [
		if _kind == "Pod" {context.output},
		if _kind == "CronJob" {context.output.spec.jobTemplate.spec.template},
		if _hasTemplate {context.output.spec.template},
		{},
	][0]
	_ownClass: [if _own.metadata.labels["koordinator.sh/qosClass"] != _|_ {_own.metadata.labels["koordinator.sh/qosClass"]}, ""][0]
	_isExclusive: parameter.mode == "exclusive"
	_hasSpec:     parameter.bindPolicy != _|_ || parameter.exclusivePolicy != _|_

	_spec: {
		if parameter.bindPolicy != _|_ if parameter.required {requiredCPUBindPolicy: parameter.bindPolicy}
		if parameter.bindPolicy != _|_ if !parameter.required {preferredCPUBindPolicy: parameter.bindPolicy}
		if parameter.exclusivePolicy != _|_ {preferredCPUExclusivePolicy: parameter.exclusivePolicy}
	}
	_pod: {
		if _hasSpec {metadata: annotations: "scheduling.koordinator.sh/resource-spec": json.Marshal(_spec)}
		if parameter.numaPolicy != _|_ {
			metadata: annotations: "scheduling.koordinator.sh/numa-topology-spec": json.Marshal({
				numaTopologyPolicy: parameter.numaPolicy
				if parameter.singleNUMANodeExclusive != _|_ {singleNUMANodeExclusive: parameter.singleNUMANodeExclusive}
			})
		}
		if parameter.mode == "shared" || parameter.mode == "static-burst" {metadata: annotations: "cpuset-scheduler": "true"}
		if parameter.mode == "static-burst" {metadata: annotations: "cpu-policy": "static-burst"}
		if _isExclusive {
			metadata: labels: "koordinator.sh/qosClass": [if parameter.class != _|_ {parameter.class}, if _ownClass == "LSE" {"LSE"}, "LSR"][0]
			if parameter.priorityClassName == _|_ if _own.spec.priorityClassName == _|_ {spec: priorityClassName: "koord-prod"}
		}
		if parameter.priorityClassName != _|_ {spec: priorityClassName: parameter.priorityClassName}
	}

	errs: [
		if _kind != "Pod" && _kind != "CronJob" && !_hasTemplate {"koordinator-cpu-binding needs a workload with pods, and \(_kind) has none"},
		if _ownClass == "BE" if parameter.mode != "none" {"koordinator-cpu-binding cannot pin BE pods, which run on CPUs that others leave idle"},
		if !_isExclusive if parameter.class != _|_ || _hasSpec {"class, bindPolicy and exclusivePolicy need the mode exclusive, not \(parameter.mode)"},
		if parameter.required if parameter.bindPolicy == _|_ {"required needs a bindPolicy"},
		if parameter.numaPolicy == _|_ if parameter.singleNUMANodeExclusive != _|_ {"singleNUMANodeExclusive needs a numaPolicy"},
		if parameter.numaPolicy == _|_ if parameter.mode == "none" {"the mode none needs a numaPolicy, or the trait does nothing"},
	]

	// +patchStrategy=jsonMergePatch
	patch: {
		if _kind == "Pod" {_pod}
		if _kind == "CronJob" {spec: jobTemplate: spec: template: _pod}
		if _hasTemplate {spec: template: _pod}
	}

	parameter: close({
		// +usage=exclusive gives each pod as many CPUs of its own as it requests. shared and static-burst are ACK's: they pin each container to as many as its limit, which others may use too. none only aligns
		mode: *"exclusive" | "shared" | "static-burst" | "none"
		// +usage=Batch work may borrow an LSR pod's CPUs, but not an LSE pod's. The default is LSR, unless the pods are LSE already
		class?: "LSE" | "LSR"
		// +usage=An existing PriorityClass. The mode exclusive needs one from 9000 to 9999, and defaults to the pods' own, or else koord-prod
		priorityClassName?: string
		// +usage=FullPCPUs takes whole cores, and SpreadByPCPUs one thread of each. The default is the scheduler's
		bindPolicy?: "FullPCPUs" | "SpreadByPCPUs"
		// +usage=Whether a pod waits when no node can keep to the bindPolicy
		required: *false | bool
		// +usage=Which to avoid sharing with pods that have the same policy: cores, or NUMA nodes
		exclusivePolicy?: "PCPULevel" | "NUMANodeLevel"
		// +usage=SingleNUMANode accepts only one NUMA node, Restricted the fewest that have room, and BestEffort any
		numaPolicy?: "SingleNUMANode" | "Restricted" | "BestEffort"
		// +usage=Whether pods in one NUMA node must keep apart from those that span several. The default is Required
		singleNUMANodeExclusive?: "Required" | "Preferred"
	})
}
