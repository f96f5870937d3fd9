package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"list"
	"strings"
)

// A provider's suffix, as in v1.31.4-eks-1, is not part of any official tag.
_versionParts: strings.Split(strings.Split(strings.Split(strings.TrimPrefix(parameter.kubernetesVersion, "v"), "-")[0], "+")[0]+".0", ".")
_schedulerImage: [
	if parameter.scheduler.image != "" {parameter.scheduler.image},
	"registry.k8s.io/kube-scheduler:v1.\(_versionParts[1]).\(_versionParts[2])",
][0]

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
	let identity = _identity & {
		account: "koord-scheduler"
		grants: [{within: parameter.namespace, rules: (_leaseRules & {lease: "koord-scheduler"}).rules}]
		// Kubernetes keeps these in step with what its own scheduler needs.
		builtIn: [
			{suffix: "-core", role: "system:kube-scheduler"},
			{suffix: "-volumes", role: "system:volume-scheduler"},
			{suffix: "-authentication", within: "kube-system", role: "extension-apiserver-authentication-reader"},
		]
	}
	setup: list.Concat([identity.objects, [{
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: {name: "koord-scheduler-config", namespace: parameter.namespace, labels: _partOf}
		data: "config.json": _schedulerConfig
	}]])
	workload: (_deployment & {
		count: parameter.scheduler.replicas
		pod: {
			app: "koord-scheduler"
			probed: {port: "https", scheme: "HTTPS"}
			main: {
				image: _schedulerImage
				command: ["kube-scheduler"]
				args: ["--config=/etc/koord-scheduler/config.json", "--authorization-always-allow-paths=/healthz,/readyz,/livez"]
				ports: [{name: "https", containerPort: 10259}]
				resources: requests: {cpu: "100m", memory: "128Mi"}
				volumeMounts: [{name: "config", mountPath: "/etc/koord-scheduler", readOnly: true}]
			}
			template: {
				// The scheduler reads its configuration only as it starts.
				metadata: annotations: "koordinator.sh/config-digest": hex.Encode(sha256.Sum256(_schedulerConfig))
				spec: volumes: [{name: "config", configMap: name: "koord-scheduler-config"}]
			}
		}
	}).object
}
