"koordinator-qos": {
	type:        "trait"
	description: "Sets the QoS class, the priority and the scheduler of a workload's pods."
	attributes: {
		podDisruptive: true
		appliesToWorkloads: ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch", "pods"]
	}
}

template: {
	// A class that is already there, as koordinator-batch-resources leaves one, beats the default.
	_class: [
		if parameter.class != _|_ {parameter.class},
		if context.output.metadata.labels["koordinator.sh/qosClass"] != _|_ if _kind == "Pod" {context.output.metadata.labels["koordinator.sh/qosClass"]},
		if context.output.spec.template.metadata.labels["koordinator.sh/qosClass"] != _|_ {context.output.spec.template.metadata.labels["koordinator.sh/qosClass"]},
		if context.output.spec.jobTemplate.spec.template.metadata.labels["koordinator.sh/qosClass"] != _|_ {context.output.spec.jobTemplate.spec.template.metadata.labels["koordinator.sh/qosClass"]},
		"LS",
	][0]
	_pod: {
		metadata: labels: {
			"koordinator.sh/qosClass": _class
			if parameter.koordinatorPriority != _|_ {"koordinator.sh/priority": "\(parameter.koordinatorPriority)"}
		}
		spec: {
			if parameter.priorityClassName != _|_ {priorityClassName: parameter.priorityClassName}
			if parameter.schedulerName != _|_ {schedulerName: parameter.schedulerName}
		}
	}
	_kind:        context.output.kind
	_hasTemplate: context.output.spec.template.spec.containers != _|_

	errs: [if _kind != "Pod" && _kind != "CronJob" && !_hasTemplate {"koordinator-qos needs a workload with pods, and \(_kind) has none"}]

	// +patchStrategy=jsonMergePatch
	patch: {
		if _kind == "Pod" {_pod}
		if _kind == "CronJob" {spec: jobTemplate: spec: template: _pod}
		if _hasTemplate {spec: template: _pod}
	}

	parameter: close({
		// +usage=The QoS class: LSE, LSR or LS for services, BE for batch work, SYSTEM for node daemons. The default is the pods' own, or else LS
		class?: "LS" | "LSE" | "LSR" | "BE" | "SYSTEM"
		// +usage=An existing PriorityClass, such as koord-prod or koord-batch
		priorityClassName?: string
		// +usage=The pods' rank within their priority class; higher wins
		koordinatorPriority?: int & >=-2147483648 & <=2147483647
		// +usage=The scheduler that places the pods, such as koord-scheduler
		schedulerName?: string
	})
}
