package main

import "encoding/json"

_extenderURL: "http://127.0.0.1:9327"

_schedulerConfig: json.Marshal({
	apiVersion: "kubescheduler.config.k8s.io/v1"
	kind:       "KubeSchedulerConfiguration"
	leaderElection: {leaderElect: true, resourceName: "koord-scheduler", resourceNamespace: parameter.namespace}
	// In the proportions of its defaults.
	if len(_leaseFlags) > 0 {
		leaderElection: {
			leaseDuration: "\(parameter.leaseSeconds)s"
			renewDeadline: "\(div(parameter.leaseSeconds*2, 3))s"
			retryPeriod:   "\(div(parameter.leaseSeconds*2, 15))s"
		}
	}
	percentageOfNodesToScore: parameter.scheduler.percentageOfNodesToScore
	// Neither may be skipped: a pod that is bound without the ledger could take what is reserved.
	extenders: [
		{urlPrefix: _extenderURL, nodeCacheCapable: true, filterVerb: "filter", prioritizeVerb: "prioritize", preemptVerb: "preempt", weight: 1, httpTimeout: "5s"},
		{urlPrefix: _extenderURL, nodeCacheCapable: true, bindVerb: "bind", httpTimeout: "620s"},
	]
	profiles: [{
		schedulerName: "koord-scheduler"
		// The scheduler multiplies an extender's scores by ten, so these keep their usual proportions.
		plugins: multiPoint: enabled: [for plugin, usual in {
			TaintToleration:                 3
			NodeAffinity:                    2
			PodTopologySpread:               2
			InterPodAffinity:                2
			NodeResourcesFit:                1
			NodeResourcesBalancedAllocation: 1
			ImageLocality:                   1
		} {name: plugin, weight: 10 * usual}]
		// By default only native resources count towards a node's score, and batch pods have none.
		pluginConfig: [{name: "NodeResourcesFit", args: scoringStrategy: {
			type: "LeastAllocated"
			resources: [for r in ["cpu", "memory", "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory"] {name: r, weight: 1}]
		}}]
	}]
})

_extenderConfig: json.Marshal({pluginConfig: [
	{name: "LoadAwareScheduling", args: {
		if parameter.scheduler.loadAware != _|_ {parameter.scheduler.loadAware}

		// With no agent, no node ever reports.
		if !parameter.agent.enabled {filterExpiredNodeMetrics: *false | bool}
	}},
	{name: "Reservation", args: {if parameter.scheduler.reservations != _|_ {parameter.scheduler.reservations}}},
	if parameter.scheduler.numa != _|_ {{name: "NodeNUMAResource", args: parameter.scheduler.numa}},
	if parameter.scheduler.devices != _|_ {{name: "DeviceShare", args: parameter.scheduler.devices}},
]})
