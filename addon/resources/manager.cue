package main

import "list"

_ackConfigMap: "ack-slo-config"

// RBAC cannot limit names by a pattern, and whoever writes any ConfigMap in kube-system commands the cluster.
_numaInfoFence: (_denial & {
	id: "koordinator-numa-info-only"
	policy: {
		failurePolicy: "Fail"
		matchConstraints: resourceRules: [{
			apiGroups: [""]
			apiVersions: ["*"]
			operations: ["CREATE", "DELETE"]
			resources: ["configmaps"]
		}]
		matchConditions: [{
			name:       "is-the-manager"
			expression: "request.userInfo.username == 'system:serviceaccount:\(parameter.namespace):koord-manager'"
		}]
		variables: [{name: "it", expression: "request.operation == 'DELETE' ? oldObject : object"}]
		validations: [for rule in [
			"variables.it.metadata.name.endsWith('-numa-info')",
			"variables.it.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'Koordinator'",
			"variables.it.metadata.?labels[?'node.koordinator.sh/numa-info'].orValue('') == 'true'",
			// A label or an annotation could have some other controller act on it.
			"request.operation == 'DELETE' || (size(object.metadata.labels) == 2 && !has(object.metadata.annotations))",
		] {expression: rule, message: "the manager may create and delete only its own NODE-numa-info ConfigMaps"}]
	}
}).objects

_manager: {
	enabled: parameter.manager.enabled

	let numaInfo = _gates.NodeTopologyReport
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
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["devices"], verbs: ["list", "watch", "delete"]},
				{apiGroups: ["topology.node.k8s.io"], resources: ["noderesourcetopologies"], verbs: ["list", "watch", "delete"]},
				for rule in _recommender.rules {rule},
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
				// No policy can limit reading, and the error of a refused patch can quote the object.
				if _minor >= 30 {{apiGroups: [""], resources: ["configmaps"], verbs: [if numaInfo {"create"}, "deletecollection"]}},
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
					if _minor >= 30 {"--numa-config-maps=\(numaInfo)"},
					if parameter.manager.manageAllProfiles {"--colocation-profile-reconcile-by-default"},
				],
				_leaseFlags,
				_recommender.args,
				(_gateFlags & {known: list.Concat([_profileGates, ["ColocationProfileController", "NodeMutatingWebhook"]])}).flags,
			])
			env: [_podNamespace]
			ports: [{name: "metrics", containerPort: 8080}, for port in _recommender.ports {port}]
			if len(_recommender.mounts) > 0 {volumeMounts: _recommender.mounts}
		}
		if len(_recommender.volumes) > 0 {template: spec: volumes: _recommender.volumes}
	}}
	setup: list.Concat([identity.objects, deployment.budget, [lease.object]])
	workload: deployment.object
}
