package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"list"
)

_schedulerConfig: json.Marshal({
	apiVersion: "kubescheduler.config.k8s.io/v1"
	kind:       "KubeSchedulerConfiguration"
	leaderElection: {leaderElect: true, resourceName: "koord-scheduler", resourceNamespace: parameter.namespace}
	profiles: [{
		schedulerName: "koord-scheduler"
		// By default only native resources count towards a node's score, and batch pods have none.
		pluginConfig: [{name: "NodeResourcesFit", args: scoringStrategy: {
			type: "LeastAllocated"
			resources: [for r in ["cpu", "memory", "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory"] {name: r, weight: 1}]
		}}]
	}]
})

_scheduler: {
	enabled: parameter.scheduler.enabled

	let lease = _lease & {id: "koord-scheduler"}
	let identity = _identity & {
		account: "koord-scheduler"
		grants: [{within: parameter.namespace, rules: lease.rules}]
		// Kubernetes keeps these in step with what its own scheduler needs.
		builtIn: [
			{suffix: "-core", role: "system:kube-scheduler"},
			{suffix: "-volumes", role: "system:volume-scheduler"},
			{suffix: "-authentication", within: "kube-system", role: "extension-apiserver-authentication-reader"},
		]
	}
	let deployment = _deployment & {pod: {
		app:   "koord-scheduler"
		given: parameter.scheduler
		defaults: {image: "registry.k8s.io/kube-scheduler:\(_version)", requests: {cpu: "100m", memory: "128Mi"}, limits: {}}
		probed: {port: "https", scheme: "HTTPS"}
		if _minor < 31 {readiness: "/healthz"}
		main: {
			command: ["kube-scheduler"]
			args: ["--config=/etc/koord-scheduler/config.json"]
			ports: [{name: "https", containerPort: 10259}]
			volumeMounts: [{name: "config", mountPath: "/etc/koord-scheduler", readOnly: true}]
		}
		template: {
			// The scheduler reads its configuration only as it starts.
			metadata: annotations: "koordinator.sh/config-digest": hex.Encode(sha256.Sum256(_schedulerConfig))
			spec: volumes: [{name: "config", configMap: name: "koord-scheduler-config"}]
		}
	}}
	setup: list.Concat([identity.objects, deployment.budget, [lease.object, {
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: {name: "koord-scheduler-config", namespace: parameter.namespace, labels: _partOf}
		data: "config.json": _schedulerConfig
	}]])
	workload: deployment.object
}
