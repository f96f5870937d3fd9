package main

// In parameter.cue, a bound beside a default would break vela's conversion to OpenAPI.
parameter: {webhook: replicas: >=0, manager: replicas: >=1, scheduler: replicas: >=1, descheduler: replicas: >=1}
parameter: leaseSeconds: >=15 & <=600
parameter: scheduler: percentageOfNodesToScore: >=0 & <=100
parameter: agent: {
	adaptiveWaitPercent:     >=1 & <=60
	batchPeriodMilliseconds: >=100 & <=1000
	memoryEvictGraceSeconds: >=1 & <=2147483647
	amdFullBandwidth:        >=1 & <=2048
	dsaQueues:               >=0 & <=16
	annotationCaps: {
		memoryProtectionPercent:    >=0 & <=100
		leastDiskBytesPerSecond:    >=0 & <=2147483647
		cpuBurstPercent:            >=0 & <=10000
		cfsQuotaBurstPercent:       >=100 & <=2147483647
		cfsQuotaBurstPeriodSeconds: >=-1 & <=2147483647
		groupIdentity:              >=-1 & <=2
	}
}

// What one parameter demands of another. A field's name is the error message.
requirements: {
	// With no replica, failing closed would refuse every new pod.
	if parameter.webhook.failurePolicy == "Fail" {"webhook.replicas under failurePolicy=Fail": parameter.webhook.replicas & >=1}

	// These would be accepted, and then do nothing.
	if parameter.applicationNamespaces != _|_ {"webhook.enabled for applicationNamespaces": parameter.webhook.enabled & true}
	if parameter.manager.manageAllProfiles {"featureGates ColocationProfileController for manager.manageAllProfiles": _gates.ColocationProfileController & true}
	if parameter.agent.killWhenRefused {"agent.hostPID for agent.killWhenRefused": parameter.agent.hostPID & true}
	if parameter.agent.memoryLocality {"agent.hostPID for agent.memoryLocality": parameter.agent.hostPID & true}
	if parameter.agent.resctrl {"agent.hostPID for agent.resctrl": parameter.agent.hostPID & true}
	if parameter.scheduler.placeholders {"kubernetesVersion's minor for scheduler.placeholders": _minor & >=30}
	// Without the comparison, a default of false would give way.
	if parameter.descheduler.allowDelete {"descheduler.enabled for descheduler.allowDelete": (parameter.descheduler.enabled == true) & true}
	if parameter.recommender.prometheusLabels != _|_ || parameter.recommender.prometheusSecret != "" {
		"recommender.prometheusURL for its labels and Secret": (parameter.recommender.prometheusURL != "") & true
	}
	if parameter.liveChanges {"agent.enabled for liveChanges": parameter.agent.enabled & true}
}
