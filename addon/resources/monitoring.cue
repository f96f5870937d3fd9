package main

import "encoding/json"

_scraped: {"app.kubernetes.io/component": "metrics"} & _partOf

// The Operator names a job after its Service.
_metricsJob: "koordinator-metrics"

// Matches each of our pods once: a manager is a second target, for its advice.
_targets: #"job="\#(_metricsJob)", endpoint="metrics""#

// By how much a counter of rare events grew. Its series begins at the first event, which increase() alone would miss.
// A Prometheus that is itself new cannot tell such a series from an old one.
_events: {
	of:     string
	within: *"$__interval" | string
	count:  "(\(of) unless last_over_time(\(of)[1h] offset \(within)) and on () up{\(_targets)} offset \(within)) or increase(\(of)[\(within)])"
}

// On the command line, a label's value may be a number or a boolean.
_monitoringLabels: {for name in ["serviceMonitor", "dashboard", "alerts"] {
	(name): {
		_partOf
		if parameter[name].labels != _|_ {for key, value in parameter[name].labels {(key): "\(value)"}}
	}
}}

_monitoring: [
	if parameter.serviceMonitor.enabled {
		apiVersion: "v1"
		kind:       "Service"
		metadata: {name: _metricsJob, namespace: parameter.namespace, labels: _scraped}
		spec: {
			clusterIP: "None"
			selector:  _partOf
			// An unready pod's metrics are the ones that say why.
			publishNotReadyAddresses: true
			ports: [{name: "metrics", port: 8080, targetPort: "metrics"}, for each in _recommender.ports {name: each.name, port: each.containerPort, targetPort: each.name}]
		}
	},
	if parameter.serviceMonitor.enabled {
		apiVersion: "monitoring.coreos.com/v1"
		kind:       "ServiceMonitor"
		metadata: {name: "koordinator", namespace: parameter.namespace, labels: _monitoringLabels.serviceMonitor}
		spec: {
			selector: matchLabels: _scraped
			podTargetLabels: ["app.kubernetes.io/name"]
			endpoints: [{
				port: "metrics"
				// An agent that is down cannot name its node. As `node`, this would displace the manager's own label.
				relabelings: [{action: "replace", sourceLabels: ["__meta_kubernetes_pod_node_name"], targetLabel: "pod_node"}]
			}, for each in _recommender.ports {
				port: each.name
				path: "/all-metrics"
				// Their namespace is the workload's. The rest of that page is on the other port too.
				honorLabels: true
				metricRelabelings: [{action: "keep", sourceLabels: ["__name__"], regex: ".*_recommendation_workload_target"}]
			}]
		}
	},
	if parameter.dashboard.enabled {
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: {
			name: "koordinator-dashboard"
			namespace: [if parameter.dashboard.namespace != "" {parameter.dashboard.namespace}, parameter.namespace][0]
			labels: _monitoringLabels.dashboard & {grafana_dashboard: *"1" | string}
		}
		data: "koordinator.json": json.Marshal(_dashboard)
	},
	if parameter.alerts.enabled {
		apiVersion: "monitoring.coreos.com/v1"
		kind:       "PrometheusRule"
		metadata: {name: "koordinator", namespace: parameter.namespace, labels: _monitoringLabels.alerts}
		spec: groups: [{name: "koordinator", rules: _alertRules}]
	},
]
