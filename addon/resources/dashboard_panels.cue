package main

_adviceSeries: "koord_manager_recommender_recommendation_workload_target"

// Each line's panels share its width. `show` has a query for each legend, or for a table's last column.
// No graph has a series for each node or pod: those are in tables of the first few.
_dashboardLines: [if parameter.dashboard.enabled for line in {
	let nodes = #"node=~"$node""#
	let app = "app_kubernetes_io_name"

	// For a moment after a change of leader, two managers have each node's series.
	let lending = {for unit, divisor in {cpu: " / 1000", memory: ""} {
		let lent = #"max by (node, resource) (koord_manager_node_published{\#(nodes), resource="kubernetes.io/batch-\#(unit)"})"#
		let held = #"max by (node, resource) (koord_manager_node_held{\#(nodes), resource="kubernetes.io/batch-\#(unit)"})"#
		let term = #"koord_manager_node_batch_term{\#(nodes), resource="kubernetes.io/batch-\#(unit)", term"#
		(unit): {
			offered:  "sum(\(lent))\(divisor)"
			borrowed: "sum(\(held) or 0 * \(lent))\(divisor)"
			// Mid resources come from the same idle capacity, and so are not added in.
			mid:      #"(sum(max by (node) (koord_manager_node_held{\#(nodes), resource="kubernetes.io/mid-\#(unit)"})) or vector(0))\#(divisor)"#
			capacity: #"sum(max by (node) (\#(term)="capacity"}))\#(divisor)"#
			terms:    #"sum by (term) (max by (node, term) (\#(term)=~"margin|system|protected|spare"}))\#(divisor)"#
			fullest:  "topk(10, sum by (node) (\(held)) / (sum by (node) (\(lent)) > 0))"
		}
	}}
	let states = "group by (node, reason) (koord_manager_node_state{\(nodes)})"
	let allowed = "min by (node) (koordlet_be_suppress_cpu_cores{\(nodes)})"
	let batchUse = "max by (node) (koordlet_be_suppress_be_used_cpu_cores{\(nodes)})"
	let firing = #"ALERTS{alertname=~"Koordinator.+", alertstate="firing"}"#
	let advice = {for unit in ["cpu", "memory"] {
		(unit): #"topk(20, max by (namespace, workload_kind, workload_name, recommendation_name, container_name) (\#(_adviceSeries){namespace=~"$namespace", resource="\#(unit)"}))"#
	}}

	lines: [
		[{kind: "row", name: "Lent and borrowed capacity"}],
		[
			{kind: "stat", name: "Alerts firing", about: "Those of the addon's own rules. The last row lists them.", redFrom: 1, show: alerts: "count(\(firing)) or vector(0)"},
			{kind: "stat", name: "Nodes that lend", about: "The share of the nodes that have both CPU and memory to spare.", unit: "percentunit", show: share: #"(count(group by (node) (koord_manager_node_state{\#(nodes), reason="Lending"})) or vector(0)) / count(group by (node) (\#(states)))"#},
			{kind: "stat", name: "Cores lent", about: "What nodes advertise to batch pods.", show: lent: lending.cpu.offered},
			{kind: "stat", name: "Cores borrowed", about: "What those pods request of it.", show: borrowed: lending.cpu.borrowed},
			{kind: "stat", name: "Memory lent", about: "What nodes advertise to batch pods.", unit: "bytes", show: lent: lending.memory.offered},
			{kind: "stat", name: "Memory borrowed", about: "What those pods request of it.", unit: "bytes", show: borrowed: lending.memory.borrowed},
		],
		[
			{kind: "timeseries", name: "CPU, in cores", about: "Capacity is that of the nodes that may lend, and use is that of all.", show: {
				capacity:           lending.cpu.capacity
				used:               "sum(max by (node) (koordlet_node_used_cpu_cores{\(nodes)}))"
				lent:               lending.cpu.offered
				borrowed:           lending.cpu.borrowed
				"held by mid pods": lending.cpu.mid
			}},
			{kind: "timeseries", name: "Memory", about: "Capacity is that of the nodes that may lend, and use is that of all.", unit: "bytes", show: {
				capacity:           lending.memory.capacity
				used:               "sum(max by (node) (koordlet_node_used_memory_bytes{\(nodes)}))"
				lent:               lending.memory.offered
				borrowed:           lending.memory.borrowed
				"held by mid pods": lending.memory.mid
			}},
			{kind: "timeseries", name: "Why nodes lend, or do not", about: "The number of nodes with each reason. `koordctl explain node` has the figures.", show: "{{reason}}": "count by (reason) (\(states))"},
		],
		[
			{kind: "timeseries", name: "Where the cores go", about: "Spare is what is left for batch pods after the margin, the system, and services (protected).", show: "{{term}}": lending.cpu.terms},
			{kind: "timeseries", name: "Where the memory goes", about: "Spare is what is left for batch pods after the margin, the system, and services (protected).", unit: "bytes", show: "{{term}}": lending.memory.terms},
			{kind: "table", name: "Fullest nodes: CPU", about: "The ten on which most of what is lent is borrowed.", unit: "percentunit", show: Borrowed: lending.cpu.fullest},
			{kind: "table", name: "Fullest nodes: memory", about: "The ten on which most of what is lent is borrowed.", unit: "percentunit", show: Borrowed: lending.memory.fullest},
		],

		[{kind: "row", name: "Protection of services"}],
		[
			{kind: "timeseries", name: "CPU Suppress, in cores", about: "On the nodes where it is on. What batch work may use falls as services use more.", show: {
				"services and system use": "sum(max by (node) (koordlet_be_suppress_ls_used_cpu_cores{\(nodes)}))"
				"batch work uses":         "sum(\(batchUse))"
				"batch work may use":      "sum(\(allowed))"
			}},
			{kind: "table", name: "Where batch work is held back", about: "The ten nodes on which it uses most of what it may.", unit: "percentunit", show: Used: "topk(10, \(batchUse) / (\(allowed) > 0))"},
			{kind: "timeseries", name: "Pods evicted by agents", about: "By evictor. Each pod has an Event with the figures.", bars: true, show: "{{reason}}": "sum by (reason) (\((_events & {of: "koordlet_pod_eviction{\(nodes)}"}).count))"},
		],
		[
			{kind: "table", name: "Features in force", about: "How many nodes have each, and by which mechanism.", show: Nodes: #"count by (feature, mechanism) (group by (node, feature, mechanism) (koordlet_feature_honoured{\#(nodes), mechanism!="off"}))"#},
			{kind: "table", name: "Settings that are not honoured", about: "Up to twenty nodes that do not get what the settings ask for. `koordctl explain node` says why.", show: Features: "topk(20, count by (node) (min by (node, feature) (koordlet_feature_honoured{\(nodes)}) == 0))"},
			{kind: "timeseries", name: "Cgroup files", about: "Agents write only what differs. A failing setting has an Event with the cause.", show: {
				"writes a second":  "sum(rate(koordlet_cgroup_writes_total{\(nodes)}[$__rate_interval]))"
				"failing settings": "sum(max by (node) (koordlet_cgroup_failing_writes{\(nodes)}))"
			}},
		],

		[{kind: "row", name: "Admission and scheduling"}],
		[
			{kind: "timeseries", name: "Admission requests", about: "What the webhook answered. An error counts as no answer.", unit: "reqps", show: "{{result}}": "sum by (result) (rate(koord_webhook_reviews_total[$__rate_interval]))"},
			{kind: "timeseries", name: "Pods that profiles matched", about: "By what the profile did.", bars: true, show: "{{effect}}": "sum by (effect) (\((_events & {of: "koord_webhook_profile_results_total"}).count))"},
			{kind: "timeseries", name: "Binds", about: "Pods that koord-scheduler placed, or tried to.", bars: true, show: "{{result}}": "sum by (result) (\((_events & {of: "koord_extender_binds_total"}).count))"},
		],
		[
			{kind: "timeseries", name: "Pods that need attention", about: "Those that the extender refused on every node, and those admitted without the webhook, once for each profile. `koordctl explain pod` says more.", show: {
				"refused on every node": "max(koord_extender_waiting_pods)"
				"missed by a profile":   #"sum(max by (profile) (koord_manager_missed_pods)) or 0 * max(koord_leader{lease="koordinator-manager"})"#
			}},
			{kind: "timeseries", name: "Time for a request", about: "The webhook's 99th percentile, and the extender's means.", unit: "s", show: {
				"webhook, p99":       "histogram_quantile(0.99, sum by (le) (rate(koord_webhook_review_seconds_bucket[$__rate_interval])))"
				"extender, {{verb}}": "sum by (verb) (rate(koord_extender_request_seconds_sum[$__rate_interval])) / sum by (verb) (rate(koord_extender_request_seconds_count[$__rate_interval]))"
			}},
			{kind: "timeseries", name: "Reservations", about: "By phase.", show: "{{phase}}": "max by (phase) (koord_extender_reservations)"},
		],

		[{kind: "row", name: "Descheduling"}],
		[
			{kind: "timeseries", name: "Hot and cold nodes", about: "What LowNodeLoad made of them in its last round.", show: "{{state}}": "max by (state) (koord_descheduler_nodes)"},
			{kind: "timeseries", name: "Moves planned", about: "By plugin. `koordctl explain descheduling` shows the next round.", bars: true, show: "{{plugin}}, dry run: {{dry_run}}": "sum by (plugin, dry_run) (\((_events & {of: "koord_descheduler_moves_total"}).count))"},
			{kind: "timeseries", name: "Open migrations", about: "PodMigrationJobs that have not ended.", show: "{{phase}}": "max by (phase) (koord_descheduler_open_jobs)"},
			{kind: "timeseries", name: "Ended migrations", about: "PodMigrationJobs, by how they ended.", bars: true, show: "{{phase}} {{reason}}": "sum by (phase, reason) (\((_events & {of: "koord_descheduler_ended_jobs_total"}).count))"},
		],

		[{kind: "row", name: "Recommendations"}],
		[
			{kind: "table", name: "Largest advice: cores", about: "What twenty containers should request. `koordctl recommend` compares that with what they do.", show: Cores: advice.cpu},
			{kind: "table", name: "Largest advice: memory", about: "What twenty containers should request. `koordctl recommend` compares that with what they do.", unit: "bytes", show: Memory: advice.memory},
		],
		[
			{kind: "timeseries", name: "Workloads measured", about: "Those that a RecommendationProfile or a Recommendation asks about.", show: workloads: "max(koord_recommender_workloads)"},
			{kind: "timeseries", name: "Measurements of pods", about: "Only those that are used improve the advice.", unit: "ops", show: "{{source}}: {{outcome}}": "sum by (source, outcome) (rate(koord_recommender_samples_total[$__rate_interval]))"},
		],

		[{kind: "row", name: "Components"}],
		[
			{kind: "table", name: "Alerts", about: "The addon's own that fire now.", show: Firing: "count by (alertname, severity) (\(firing))"},
			{kind: "timeseries", name: "Pods that answer", about: "The share of each component's pods that Prometheus can scrape.", unit: "percentunit", show: "{{\(app)}}": "avg by (\(app)) (up{\(_targets)})"},
			{kind: "timeseries", name: "Leaders", about: "Each Lease should have one.", show: "{{lease}}": "sum by (lease) (koord_leader)"},
			{kind: "table", name: "Versions", about: "A component has two only during an upgrade.", show: Pods: "count by (component, version) (koord_build_info)"},
		],
		[
			{kind: "timeseries", name: "Cores of the busiest pod", about: "For koord-scheduler, its extender's.", show: "{{\(app)}}": "max by (\(app)) (rate(process_cpu_seconds_total{\(_targets)}[$__rate_interval]))"},
			{kind: "timeseries", name: "Memory of the largest pod", about: "For koord-scheduler, its extender's.", unit: "bytes", show: "{{\(app)}}": "max by (\(app)) (process_resident_memory_bytes{\(_targets)})"},
			{kind: "timeseries", name: "Work that waits", about: "Objects in each controller's queue.", show: "{{controller}}": #"max by (controller) (koord_queue_depth unless on (instance) koord_leader == 0)"#},
			{kind: "timeseries", name: "Failures", about: "Requests to the API server, less conflicts and objects not found; watches; and reconciles. The logs have the causes.", unit: "ops", show: {
				"requests of {{\(app)}}":       #"sum by (\#(app)) (rate(koord_api_requests_total{outcome!~"ok|404|409"}[$__rate_interval]))"#
				"watches of {{\(app)}}":        "sum by (\(app)) (rate(koord_watch_failures_total[$__rate_interval]))"
				"reconciles of {{controller}}": #"sum by (controller) (rate(koord_reconciles_total{outcome="error"}[$__rate_interval]))"#
			}},
		],
	]
}.lines {line}]
