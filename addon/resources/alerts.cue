package main

// No alert carries the name of a replica, so a rollout or a new leader neither raises one nor starts its wait again.
_alertRules: [for each in _alerts {
	alert: "Koordinator\(each.name)"
	expr:  each.when
	"for": each.wait
	labels: {
		severity:  *"warning" | "critical"
		namespace: parameter.namespace
		if each.extra != _|_ {each.extra}
	}
	annotations: {summary: each.summary, description: each.advice}
}]

_kubectl: "kubectl -n \(parameter.namespace)"

// `sign` is 1 while it works.
_watchedParts: [
	if parameter.webhook.enabled if parameter.webhook.replicas > 0 {
		app:   "koord-webhook"
		sign:  #"up{\#(_targets), app_kubernetes_io_name="koord-webhook"}"#
		level: "critical"
		lack:  "answers"
		effect: {Ignore: "New pods are admitted without their profiles.", Fail: "New pods are refused."}[parameter.webhook.failurePolicy]
	},
	if parameter.manager.enabled {
		app:    "koord-manager"
		sign:   #"koord_leader{lease="koordinator-manager"}"#
		level:  "critical"
		lack:   "leads"
		effect: "Nodes go on lending their last figures, however busy they get."
	},
	if parameter.scheduler.enabled {
		app: "koord-scheduler"
		// An extender leads only while the scheduler beside it does.
		sign:   #"koord_leader{lease="koord-extender"}"#
		level:  "critical"
		lack:   "leads"
		effect: "Its pods stay Pending."
	},
	if parameter.agent.enabled {
		app:    "koordlet"
		sign:   #"up{\#(_targets), app_kubernetes_io_name="koordlet"}"#
		level:  "critical"
		lack:   "answers"
		effect: "New batch pods have no limits, and none is evicted."
	},
	if parameter.descheduler.enabled {
		app:    "koord-descheduler"
		sign:   #"koord_leader{lease="koord-descheduler"}"#
		level:  "warning"
		lack:   "leads"
		effect: "No pod is moved."
	},
]

// Only the leading manager has some series. Looking back three minutes bridges a change of leader.
_alerts: [
	for part in _watchedParts {
		name: "ComponentDown"
		// By the share of the time, so that a crash loop's moments of life do not end it.
		when: "avg_over_time((max(\(part.sign)) or vector(0))[3m:15s]) < 0.5"
		wait: "4m"
		extra: {severity: part.level, component: part.app}
		summary: "No pod of \(part.app) \(part.lack)"
		advice:  "\(part.effect) Run `koordctl doctor`, and `\(_kubectl) describe pods -l app.kubernetes.io/name=\(part.app)`. If they are well, check that Prometheus scrapes them."
	},
	if parameter.agent.enabled {
		name: "AgentDown"
		let agents = #"up{\#(_targets), app_kubernetes_io_name="koordlet"}"#

		// A node that never reported may be one that is meant to have no agent.
		when:    #"""
			group by (node) (
			  label_replace(avg_over_time(\#(agents)[5m]) < 0.5 and \#(agents), "node", "$1", "pod_node", "(.*)")
			  or max_over_time(koord_manager_node_state{reason="StaleMetrics"}[3m])
			  or max_over_time(koord_manager_node_state{reason="NoMetrics"}[3m]) and on (node) koordlet_start_time
			)
			"""#
		wait:    "10m"
		summary: "The agent on {{ $labels.node }} does not answer, or does not report"
		advice:  "New batch pods there may have no limits, and the node stops lending. If the node is Ready, run `koordctl explain node {{ $labels.node }}` and read the agent's log. Cordon the node until it is mended."
	},
	if parameter.agent.enabled {
		name:    "CgroupWritesFailing"
		when:    "max by (node) (koordlet_cgroup_failing_writes) > 0"
		wait:    "15m"
		summary: "The agent on {{ $labels.node }} cannot put {{ $value }} of its settings in place"
		advice:  "A batch pod may be unlimited, or a service unprotected. The Events BatchLimitFailed and CgroupWriteFailed name the file and the cause: `kubectl get events -A --field-selector type=Warning`."
	},
	if parameter.agent.enabled {
		name:    "SettingNotHonoured"
		when:    "count by (feature) (min by (node, feature) (koordlet_feature_honoured) == 0)"
		wait:    "30m"
		summary: "{{ $labels.feature }} does not work as it is set on {{ $value }} of the nodes"
		advice:  "Run `koordctl doctor` for the nodes and the cause. Give those nodes settings that they can honour, or what the feature needs."
	},
	if parameter.agent.enabled {
		name:    "EvictingOften"
		when:    "round(sum by (node) (\((_events & {of: "koordlet_pod_eviction", within: "30m"}).count))) >= 10"
		wait:    "5m"
		summary: "The agent on {{ $labels.node }} has evicted {{ $value }} pods in 30 minutes"
		advice:  "The node lends more than it can spare, and batch work is lost. Run `koordctl explain node {{ $labels.node }}`. Lower its reclaim thresholds in colocation-config, to well below those for eviction."
	},
	if parameter.webhook.enabled {
		name:    "WebhookFailing"
		when:    #"sum(rate(koord_webhook_reviews_total{result="error"}[5m])) / sum(rate(koord_webhook_reviews_total[5m])) > 0.05"#
		wait:    "10m"
		summary: "The webhook cannot answer {{ $value | humanizePercentage }} of its requests"
		advice:  "Those pods miss their profiles, or are refused. The cause is in `\(_kubectl) logs -l app.kubernetes.io/name=koord-webhook --tail=500`."
	},
	if parameter.webhook.enabled {
		name:    "CertificateExpiring"
		when:    "min by (certificate) (koord_webhook_certificate_remaining_seconds) < 30 * 86400"
		wait:    "15m"
		summary: "The webhook's {{ $labels.certificate }} certificate has {{ $value | humanizeDuration }} left"
		advice:  "It should have been renewed months ago. The webhook's log says why it cannot write the Secret koordinator-webhook-certs. Check that no other tool writes it."
	},
	if parameter.manager.enabled {
		name:    "PodsMissed"
		when:    "max by (profile) (max_over_time(koord_manager_missed_pods[3m])) > 0"
		wait:    "15m"
		summary: "The profile {{ $labels.profile }} did not reach {{ $value }} of its live pods"
		advice:  "They were admitted while the webhook did not answer. Find them with `kubectl get events -A --field-selector reason=ProfileMissed`, or `koordctl doctor`, and replace them."
	},
	if parameter.manager.enabled {
		name:    "SettingsRefused"
		when:    "min by (key) (koord_manager_config_valid) == 0"
		wait:    "10m"
		summary: "The manager refuses {{ $labels.key }}"
		advice:  "Its last good value holds, but only until the manager restarts. Mend what the ConfigMap's Events name: `kubectl get events -A --field-selector involvedObject.kind=ConfigMap`."
	},
	if parameter.descheduler.enabled {
		name: "SettingsRefused"
		// A replica that follows reads no configuration.
		when: #"max(koord_descheduler_config_valid and on (instance) koord_leader == 1) == 0"#
		wait: "30m"
		extra: key: "koord-descheduler-config"
		summary: "The descheduler has no configuration that it can use"
		advice:  "No pod is moved. Create the ConfigMap koord-descheduler-config, or mend what `koordctl explain descheduling` names."
	},
	{
		name: "WatchFailing"
		// Among a thousand agents some watch has always just failed, so it must be the same one for a while.
		when: #"""
			count by (component, kind) (label_replace(
			  rate(koord_watch_failures_total[5m]) > 0 and rate(koord_watch_failures_total[5m] offset 5m) > 0,
			  "component", "$1", "app_kubernetes_io_name", "(.*)"
			))
			"""#
		wait:    "10m"
		summary: "{{ $labels.component }} cannot watch {{ $labels.kind }} objects in {{ $value }} of its pods"
		advice:  "It acts on what it last saw. Look for `cannot watch` in its log. A 403 or a 404 means that a role or a CRD of the addon was changed: enable the addon again."
	},
	{
		name: "ControllerFailing"
		when: #"""
			max by (component, controller) (label_replace(
			  sum by (app_kubernetes_io_name, controller) (rate(koord_reconciles_total{outcome="error"}[10m]))
			  / sum by (app_kubernetes_io_name, controller) (rate(koord_reconciles_total[10m])) > 0.25,
			  "component", "$1", "app_kubernetes_io_name", "(.*)"
			))
			"""#
		wait:    "15m"
		summary: "The controller {{ $labels.controller }} of {{ $labels.component }} fails {{ $value | humanizePercentage }} of the time"
		advice:  "What it keeps is going out of date. Look for `reconcile failed` in its log, which names the object and the cause."
	},
]
