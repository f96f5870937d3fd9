package main

import "list"

// vela gathers the YAML files under resources/, which hold the CRDs, into a component of this name.
_crds: "koordinator-resources"

// The objects of one component are applied all at once, so whatever must exist first has its own.
// Disabling goes the other way: a component stays until those that need it have gone.
_parts: [for part in [_webhook, _manager, _agent, _scheduler, _descheduler] if part.enabled {part}]
_setup: list.Concat([_monitoring, for part in _parts {part.setup}])
_components: [
	{name: "koordinator-cluster", needs: [], objects: _clusterObjects},
	if len(_setup) > 0 {
		{name: "koordinator-setup", needs: ["koordinator-cluster", _crds], objects: _setup}
	},
	for part in _parts {
		{name: part.workload.metadata.name, needs: ["koordinator-setup"], objects: [part.workload]}
	},
	if _webhook.enabled {
		{name: "koordinator-admission", needs: ["koord-webhook"], objects: _webhookConfigurations}
	},
	// It does not wait for the agent, which one broken node would keep from ever being ready.
	{
		name: "koordinator-lifecycle"
		needs: ["koordinator-cluster", _crds, if len(_setup) > 0 {"koordinator-setup"}, if _manager.enabled {"koord-manager"}]
		objects: _lifecycleObjects
	},
]

// k8s-objects has no health check. These types have, so "enabled" means ready.
_waitingTypes: {Deployment: "webservice", DaemonSet: "daemon"}

_kept: ["CustomResourceDefinition", "Namespace", "PriorityClass"]

output: {
	apiVersion: "core.oam.dev/v1beta1"
	kind:       "Application"
	spec: {
		components: [for c in _components let first = c.objects[0] {
			name:      c.name
			dependsOn: c.needs
			if _waitingTypes[first.kind] == _|_ {
				type: "k8s-objects"
				properties: objects: c.objects
			}
			if _waitingTypes[first.kind] != _|_ {
				// We want only its health check, so all that it renders is replaced.
				type: _waitingTypes[first.kind]
				properties: image: first.spec.template.spec.containers[0].image
				traits: [{
					type: "json-patch"
					properties: operations: [
						{op: "add", path: "/metadata", value: first.metadata},
						{op: "add", path: "/spec", value: first.spec},
					]
				}]
			}
		}]
		policies: [
			{name: "keep", type: "garbage-collect", properties: {
				order: "dependency"
				rules: [
					// Dropping a rule would leave the earlier `never` in force, so purge overrides it.
					{selector: resourceTypes: _kept, strategy: [if parameter.purge {"onAppDelete"}, "never"][0]},
					{selector: {resourceTypes: ["ConfigMap"], resourceNames: [_purgeGuard]}, strategy: "onAppDelete"},
				]
			}},
			// For an addon that says nothing, vela repairs no drift.
			{name: "repair", type: "apply-once", properties: enable: false},
			// Whatever was kept at an earlier disable, or applied with kubectl, belongs to no Application.
			{name: "adopt", type: "take-over", properties: rules: [
				{selector: componentNames: [_crds, for c in _components {c.name}]},
			]},
			if parameter.clusters != _|_ if len(parameter.clusters) > 0 {
				{name: "clusters", type: "topology", properties: clusters: parameter.clusters}
			},
		]
	}
}
