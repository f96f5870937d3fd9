package main

import "list"

// Grafana's JSON for the lines of panels in dashboard_panels.cue. It is guarded, as even unused it would slow every render.
_dashboard: {if parameter.dashboard.enabled {
	let source = {type: "prometheus", uid: "${datasource}"}
	let heights = [for line in _dashboardLines {{row: 1, stat: 4, timeseries: 8, table: 8}[line[0].kind]}]

	uid:           "koordinator-addon"
	title:         "Koordinator"
	description:   "What nodes lend, how services are protected, and whether the components are well."
	schemaVersion: 37
	editable:      false
	graphTooltip:  1
	refresh:       "1m"
	tags: ["koordinator"]
	time: {from: "now-6h", to: "now"}
	templating: "list": [
		{name: "datasource", label: "Data source", type: "datasource", query: "prometheus"},
		for each in [
			{id: "node", title: "Node", values: "label_values(koordlet_start_time, node)"},
			{id: "namespace", title: "Workloads' namespace", values: "label_values(\(_adviceSeries), namespace)"},
		] {
			name:       each.id
			label:      each.title
			type:       "query"
			datasource: source
			query:      each.values
			refresh:    2
			sort:       1
			multi:      true
			includeAll: true
			// Otherwise every query would spell out every node.
			allValue: ".*"
			current: {text: "All", value: "$__all"}
		},
		// Picks one cluster, where a data source has several.
		{name: "filters", label: "Filters", type: "adhoc", datasource: source},
	]
	panels: [for i, line in _dashboardLines for j, panel in line {
		let width = div(24, len(line))
		id:    10*i + j + 1
		type:  panel.kind
		title: panel.name
		gridPos: {x: j * width, y: list.Sum([0, for k, height in heights if k < i {height}]), w: width, h: heights[i]}
		if panel.kind == "row" {collapsed: false, "panels": []}
		if panel.kind != "row" {
			description: panel.about
			datasource:  source
			fieldConfig: {defaults: unit: [if panel.unit != _|_ {panel.unit}, "short"][0], overrides: []}
			targets: [for n, target in [for legend, query in panel.show {legendFormat: legend, expr: query}] {
				target
				refId: ["A", "B", "C", "D", "E"][n]
				datasource: source
				instant:    panel.kind != "timeseries"
				range:      panel.kind == "timeseries"
				if panel.kind == "table" {format: "table"}
			}]
		}
		if panel.kind == "stat" {
			options: {graphMode: "none", reduceOptions: calcs: ["lastNotNull"]}
			if panel.redFrom == _|_ {options: colorMode: "none"}
			if panel.redFrom != _|_ {
				options: colorMode: "value"
				fieldConfig: defaults: thresholds: {mode: "absolute", steps: [{color: "green", value: null}, {color: "red", value: panel.redFrom}]}
			}
		}
		if panel.kind == "timeseries" {
			options: {legend: {displayMode: "list", placement: "bottom", showLegend: true}, tooltip: {mode: "multi", sort: "desc"}}
			fieldConfig: defaults: min: 0
			if panel.bars != _|_ {
				// A count needs two scrapes within each bar.
				interval: "2m"
				fieldConfig: defaults: {decimals: 0, custom: {drawStyle: "bars", fillOpacity: 80, stacking: mode: "normal"}}
			}
		}
		if panel.kind == "table" {
			let column = [for legend, _ in panel.show {legend}][0]
			options: sortBy: [{displayName: column, desc: true}]
			transformations: [{id: "organize", options: {excludeByName: Time: true, renameByName: Value: column}}]
		}
	}]
}}
