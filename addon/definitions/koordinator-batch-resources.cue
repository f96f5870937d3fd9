import "strings"

"koordinator-batch-resources": {
	type:        "trait"
	description: "Runs a container on the CPU and memory that nodes lend, in place of native ones, and labels its pods BE."
	attributes: {
		podDisruptive: true
		appliesToWorkloads: ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch", "pods"]
	}
}

template: {
	_kind:        context.output.kind
	_hasTemplate: context.output.spec.template.spec.containers != _|_
	_containers: [
		if _kind == "Pod" {context.output.spec.containers},
		if _kind == "CronJob" {context.output.spec.jobTemplate.spec.template.spec.containers},
		if _hasTemplate {context.output.spec.template.spec.containers},
		[],
	][0]
	_target: [if parameter.containerName != _|_ {parameter.containerName}, for c in _containers {c.name}, ""][0]
	_amounts: {
		"kubernetes.io/batch-cpu":    strings.TrimSuffix("\(parameter.cpu)", "m")
		"kubernetes.io/batch-memory": parameter.memory
	}

	// A merge patch replaces a list whole, so this repeats every container.
	_pod: {
		metadata: labels: "koordinator.sh/qosClass": "BE"
		spec: containers: [for c in _containers {
			for field, value in c if field != "resources" || c.name != _target {(field): value}
			if c.name == _target {
				resources: {requests: _amounts, limits: _amounts}
				if c.resources != _|_ for section, given in c.resources {
					if section == "claims" {resources: claims: given}
					if section != "claims" for resource, amount in given if resource != "cpu" && resource != "memory" && _amounts[resource] == _|_ {
						resources: (section): (resource): amount
					}
				}
			}
		}]
	}

	errs: [
		if len(_containers) == 0 {"koordinator-batch-resources needs a workload with pods, and \(_kind) has none"},
		if len(_containers) > 0 if len([for c in _containers if c.name == _target {c}]) == 0 {"there is no container named \(_target)"},
	]

	// +patchStrategy=jsonMergePatch
	patch: {
		if _kind == "Pod" {_pod}
		if _kind == "CronJob" {spec: jobTemplate: spec: template: _pod}
		if _hasTemplate {spec: template: _pod}
	}

	parameter: close({
		// +usage=CPU request and limit in millicores, as 500 or "500m". At least 10, so that cores are not given by mistake
		cpu: int & >=10 | =~"^[1-9][0-9]+m?$"
		// +usage=Memory request and limit, such as 512Mi
		memory: =~"^([1-9][0-9]*([.][0-9]+)?|0[.][0-9]*[1-9])([KMGT]i|[kMGT])?$"
		// +usage=The container to change. The default is the first
		containerName?: string
	})
}
