import "encoding/json"

"koordinator-cpu-burst": {
	type:        "trait"
	description: "Lets a workload's containers exceed their CPU limits for a moment, so that they are throttled less."
	attributes: {
		podDisruptive: true
		appliesToWorkloads: ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch", "pods"]
	}
}

template: {
	_pod: metadata: annotations: "koordinator.sh/cpuBurst": json.Marshal({
		policy: parameter.policy
		if parameter.cpuBurstPercent != _|_ {cpuBurstPercent: parameter.cpuBurstPercent}
		if parameter.cfsQuotaBurstPercent != _|_ {cfsQuotaBurstPercent: parameter.cfsQuotaBurstPercent}
		if parameter.cfsQuotaBurstPeriodSeconds != _|_ {cfsQuotaBurstPeriodSeconds: parameter.cfsQuotaBurstPeriodSeconds}
	})
	_kind:        context.output.kind
	_hasTemplate: context.output.spec.template.spec.containers != _|_

	errs: [if _kind != "Pod" && _kind != "CronJob" && !_hasTemplate {"koordinator-cpu-burst needs a workload with pods, and \(_kind) has none"}]

	// +patchStrategy=jsonMergePatch
	patch: {
		if _kind == "Pod" {_pod}
		if _kind == "CronJob" {spec: jobTemplate: spec: template: _pod}
		if _hasTemplate {spec: template: _pod}
	}

	parameter: close({
		// +usage=cpuBurstOnly banks unused quota in the kernel, cfsQuotaBurstOnly raises the quota while it is throttled, and auto does both
		policy: *"auto" | "cpuBurstOnly" | "cfsQuotaBurstOnly" | "none"
		// +usage=How much it may bank, as a percentage of the limit. Mainline kernels stop at the quota. The default is the node's
		cpuBurstPercent?: int & >=0 & <=10000
		// +usage=How high the quota may go, as a percentage of the limit. The default is the node's
		cfsQuotaBurstPercent?: int & >=100 & <=2147483647
		// +usage=For how many seconds it may stay that high, or -1 for any time. The default is the node's
		cfsQuotaBurstPeriodSeconds?: int & >=-1 & <=2147483647
	})
}
