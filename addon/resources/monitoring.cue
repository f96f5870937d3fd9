package main

_scraped: {"app.kubernetes.io/component": "metrics"} & _partOf

_monitoring: [if parameter.serviceMonitor.enabled for object in [
	{
		apiVersion: "v1"
		kind:       "Service"
		metadata: {name: "koordinator-metrics", namespace: parameter.namespace, labels: _scraped}
		spec: {
			clusterIP: "None"
			selector:  _partOf
			// An unready pod's metrics are the ones that say why.
			publishNotReadyAddresses: true
			ports: [{name: "metrics", port: 8080, targetPort: "metrics"}, for each in _recommender.ports {name: each.name, port: each.containerPort, targetPort: each.name}]
		}
	},
	{
		apiVersion: "monitoring.coreos.com/v1"
		kind:       "ServiceMonitor"
		metadata: {
			name:      "koordinator"
			namespace: parameter.namespace
			labels: {
				_partOf
				if parameter.serviceMonitor.labels != _|_ {for key, value in parameter.serviceMonitor.labels {(key): "\(value)"}}
			}
		}
		spec: {
			selector: matchLabels: _scraped
			podTargetLabels: ["app.kubernetes.io/name"]
			endpoints: [{port: "metrics"}, for each in _recommender.ports {
				port: each.name
				path: "/all-metrics"
				// Their namespace is the workload's. The rest of that page is on the other port too.
				honorLabels: true
				metricRelabelings: [{action: "keep", sourceLabels: ["__name__"], regex: ".*_recommendation_workload_target"}]
			}]
		}
	},
] {object}]
