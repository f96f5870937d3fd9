package main

import "list"

// vela gathers the YAML files under resources/, which hold the CRDs, into a component of this name.
_crds: "koordinator-resources"

// The objects of one component are applied all at once, so whatever must exist first has its own.
_components: [
	{name: "koordinator-namespace", needs: [], objects: [_namespace]},
	{name: "koordinator-priorities", needs: [], objects: _priorityClasses},
	{
		name: "koordinator-setup"
		needs: ["koordinator-namespace", _crds]
		objects: list.Concat([[_settings], _webhook.setup, _manager.setup, _agent.setup, _scheduler.setup])
	},
	{
		name: "koordinator-workloads"
		needs: ["koordinator-setup"]
		objects: [_webhook.workload, _manager.workload, _agent.workload, _scheduler.workload]
	},
	{name: "koordinator-admission", needs: ["koordinator-workloads"], objects: _webhookConfigurations},
]

_kept: ["CustomResourceDefinition", "Namespace", "PriorityClass"]

output: {
	apiVersion: "core.oam.dev/v1beta1"
	kind:       "Application"
	spec: {
		components: [for c in _components {
			name:      c.name
			type:      "k8s-objects"
			dependsOn: c.needs
			properties: objects: c.objects
		}]
		policies: [
			{name: "keep", type: "garbage-collect", properties: {
				order: "dependency"
				rules: [{selector: resourceTypes: _kept, strategy: "never"}]
			}},
			{name: "adopt", type: "take-over", properties: rules: [{selector: resourceTypes: _kept}]},
		]
	}
}
