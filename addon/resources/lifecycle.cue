package main

_lifecycle:  "koordinator-lifecycle"
_purgeGuard: "koordinator-purge-guard"

// vela has no hook for disabling. The manager holds a finalizer on these two, and so vela keeps it, and all
// that it needs, until it has cleaned up. vela orders the removal of purged objects apart from that of the
// rest, so the second is there to hold those.
_lifecycleObjects: [
	{
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: {name: _lifecycle, namespace: parameter.namespace, labels: _partOf}
		data: {
			formatVersion:     "1"
			version:           context.metadata.version
			kubernetesVersion: _version
			manager:           "\(parameter.manager.enabled)"
			agent:             "\(parameter.agent.enabled)"
			webhook:           "\(parameter.webhook.enabled)"
		}
	},
	{
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: {name: _purgeGuard, namespace: parameter.namespace, labels: _partOf}
	},
]
