package main

import "list"

_ackConfigMap: "ack-slo-config"

_manager: {
	enabled: parameter.manager.enabled

	let lease = _lease & {id: "koordinator-manager"}
	let identity = _identity & {
		account: "koord-manager"
		grants: [
			{rules: [
				{apiGroups: [""], resources: ["nodes", "namespaces"], verbs: ["list", "watch"]},
				{apiGroups: [""], resources: ["pods"], verbs: _read},
				if _gates.ColocationProfileController {{apiGroups: [""], resources: ["pods"], verbs: ["patch"]}},
				{apiGroups: ["config.koordinator.sh"], resources: ["clustercolocationprofiles"], verbs: ["list", "watch"]},
				{apiGroups: ["scheduling.k8s.io"], resources: ["priorityclasses"], verbs: ["list", "watch"]},
				{apiGroups: [""], resources: ["nodes/status"], verbs: ["patch"]},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics", "nodeslos"], verbs: ["list", "watch", "create", "patch", "delete"]},
				{apiGroups: ["resources.alibabacloud.com"], resources: ["cgroups"], verbs: ["list", "watch"]},
				{apiGroups: ["resources.alibabacloud.com"], resources: ["cgroups/status"], verbs: ["patch"]},
				_writeEvents,
			]},
			{within: parameter.namespace, rules: [
				// It is the user's. If we declared it, even empty, a later `kubectl apply` could erase their keys.
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [parameter.configMapName], verbs: ["list", "watch"]},
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [_lifecycle, _purgeGuard], verbs: ["list", "watch", "patch"]},
				for rule in lease.rules {rule},
			]},
			{suffix: "-ack", within: "kube-system", rules: [
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [_ackConfigMap], verbs: ["list", "watch"]},
			]},
		]
	}
	let deployment = _deployment & {pod: {
		app:   "koord-manager"
		given: parameter.manager
		defaults: {image: _commonImage, requests: {cpu: "100m", memory: "128Mi"}, limits: memory: "2Gi"}
		probed: port: "metrics"
		main: {
			command: ["koord-manager"]
			args: list.Concat([
				[
					"--slo-config-name=\(parameter.configMapName)",
					"--follow-lifecycle",
					"--live-changes=\(parameter.liveChanges)",
					if parameter.manager.manageAllProfiles {"--colocation-profile-reconcile-by-default"},
				],
				(_gateFlags & {known: list.Concat([_profileGates, ["ColocationProfileController", "NodeMutatingWebhook"]])}).flags,
			])
			env: [_podNamespace]
			ports: [{name: "metrics", containerPort: 8080}]
		}
	}}
	setup: list.Concat([identity.objects, deployment.budget, [lease.object]])
	workload: deployment.object
}
