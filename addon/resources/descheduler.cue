package main

import "list"

_descheduler: {
	enabled: parameter.descheduler.enabled

	let lease = _lease & {id: "koord-descheduler"}
	let watch = ["list", "watch"]
	let config = {apiGroups: [""], resources: ["configmaps"], resourceNames: ["koord-descheduler-config"], verbs: watch}
	let state = {name: "koord-descheduler-state", namespace: parameter.namespace, labels: _partOf}
	let identity = _identity & {
		account: "koord-descheduler"
		grants: [
			{rules: [
				{apiGroups: [""], resources: ["nodes", "namespaces", "replicationcontrollers"], verbs: watch},
				// It patches a pod for a soft eviction.
				{apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "watch", "patch", if parameter.descheduler.allowDelete {"delete"}]},
				{apiGroups: [""], resources: ["pods/eviction"], verbs: ["create"]},
				{apiGroups: ["apps"], resources: ["deployments", "replicasets", "statefulsets"], verbs: watch},
				{apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: watch},
				{apiGroups: ["scheduling.k8s.io"], resources: ["priorityclasses"], verbs: watch},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics"], verbs: watch},
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["reservations"], verbs: ["get", "list", "watch", "create", "delete"]},
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["podmigrationjobs"], verbs: ["get", "list", "watch", "create", "patch", "delete"]},
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["podmigrationjobs/status"], verbs: ["patch"]},
				// This role owns the jobs that it makes, so that they go with it.
				{apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], resourceNames: ["koordinator:koord-descheduler"], verbs: ["get"]},
				_writeEvents,
			]},
			{within: parameter.namespace, rules: [
				config,
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [state.name], verbs: ["get", "patch"]},
				for rule in lease.rules {rule},
			]},
			{suffix: "-ack", within: "kube-system", rules: [config]},
		]
	}
	let deployment = _deployment & {pod: {
		app:   "koord-descheduler"
		given: parameter.descheduler
		defaults: {image: _commonImage, requests: {cpu: "50m", memory: "96Mi"}, limits: memory: "2Gi"}
		probed: port: "metrics"
		main: {
			command: ["koord-descheduler"]
			args: ["--allow-delete=\(parameter.descheduler.allowDelete)", for flag in _leaseFlags {flag}]
			env: [_podNamespace]
			ports: [{name: "metrics", containerPort: 8080}]
		}
	}}
	setup: list.Concat([identity.objects, deployment.budget, [lease.object, {apiVersion: "v1", kind: "ConfigMap", metadata: state}]])
	workload: deployment.object
}
