import "encoding/json"

"koordinator-memory-qos": {
	type:        "trait"
	description: "Protects a workload's memory from reclaim, and reclaims its page cache before it reaches its limit."
	attributes: {
		podDisruptive: true
		appliesToWorkloads: ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch", "pods"]
	}
}

template: {
	_pod: metadata: annotations: "koordinator.sh/memoryQOS": json.Marshal({
		policy: parameter.policy
		if parameter.minLimitPercent != _|_ {minLimitPercent: parameter.minLimitPercent}
		if parameter.lowLimitPercent != _|_ {lowLimitPercent: parameter.lowLimitPercent}
		if parameter.throttlingPercent != _|_ {throttlingPercent: parameter.throttlingPercent}
		if parameter.wmarkRatio != _|_ {wmarkRatio: parameter.wmarkRatio}
		if parameter.wmarkScalePermill != _|_ {wmarkScalePermill: parameter.wmarkScalePermill}
		if parameter.wmarkMinAdj != _|_ {wmarkMinAdj: parameter.wmarkMinAdj}
	})
	_kind:        context.output.kind
	_hasTemplate: context.output.spec.template.spec.containers != _|_

	errs: [if _kind != "Pod" && _kind != "CronJob" && !_hasTemplate {"koordinator-memory-qos needs a workload with pods, and \(_kind) has none"}]

	// +patchStrategy=jsonMergePatch
	patch: {
		if _kind == "Pod" {_pod}
		if _kind == "CronJob" {spec: jobTemplate: spec: template: _pod}
		if _hasTemplate {spec: template: _pod}
	}

	parameter: close({
		// +usage=What the other fields are laid over: auto is the defaults of the pod's class, default is its node's settings, and none switches it off
		policy: *"auto" | "default" | "none"
		// +usage=The percentage of each container's memory request that is never reclaimed
		minLimitPercent?: int & >=0 & <=100
		// +usage=The percentage of the request that is reclaimed only when nothing unprotected is left
		lowLimitPercent?: int & >=0 & <=100
		// +usage=How far from its request to its limit a container may grow before it is slowed down, in percent. 0 is never
		throttlingPercent?: int & >=0 & <=100
		// +usage=The percentage of the limit at which page cache is reclaimed in the background. 0 is never
		wmarkRatio?: int & >=0 & <=100
		// +usage=How far below that reclaim stops, in thousandths of the limit
		wmarkScalePermill?: int & >=1 & <=1000
		// +usage=On Alibaba's kernel, how much sooner than others it has to reclaim for itself, from -25 to 50
		wmarkMinAdj?: int & >=-25 & <=50
	})
}
