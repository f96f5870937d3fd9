package main

// What the recommender adds to the manager's pod and rights.
_recommender: {
	let chosen = parameter.recommender
	let hasSecret = chosen.enabled && chosen.prometheusSecret != ""
	let ack = "autoscaling.alibabacloud.com"
	let analysis = "analysis.koordinator.sh"

	args: [
		"--recommender=\(chosen.enabled)",
		if chosen.enabled for flag in [
			"--recommender-policy=\(chosen.policy)",
			"--recommender-metrics-address=:9326",
			if chosen.floors != _|_ for resource, amount in chosen.floors {"--recommender-min-\(resource)=\(amount)"},
			if chosen.prometheusURL != "" {"--prometheus-url=\(chosen.prometheusURL)"},
			if chosen.prometheusLabels != _|_ for name, value in chosen.prometheusLabels {"--prometheus-label=\(name)=\(value)"},
			if hasSecret {"--prometheus-credentials=/etc/prometheus-credentials"},
		] {flag},
	]
	ports: [if chosen.enabled {name: "all-metrics", containerPort: 9326}]
	mounts: [if hasSecret {name: "prometheus", mountPath: "/etc/prometheus-credentials", readOnly: true}]
	// The manager must start without it.
	volumes: [if hasSecret {name: "prometheus", secret: {secretName: chosen.prometheusSecret, optional: true}}]

	// Switched off, it still deletes what it made.
	rules: [
		{apiGroups: [ack], resources: ["recommendations"], verbs: ["list", "delete", if chosen.enabled for verb in ["watch", "create", "patch"] {verb}]},
		{apiGroups: [analysis], resources: ["recommendationcheckpoints"], verbs: ["list", "delete", if chosen.enabled for verb in ["create", "patch"] {verb}]},
		if chosen.enabled for rule in [
			{apiGroups: [ack], resources: ["recommendationprofiles"], verbs: ["list", "watch"]},
			{apiGroups: [analysis], resources: ["recommendations"], verbs: ["list", "watch"]},
			{apiGroups: [ack, analysis], resources: ["recommendations/status"], verbs: ["patch"]},
			{apiGroups: ["apps"], resources: ["deployments", "statefulsets", "daemonsets"], verbs: ["list", "watch"]},
			{apiGroups: ["metrics.k8s.io"], resources: ["pods"], verbs: ["list"]},
		] {rule},
	]
}
