package main

import (
	"crypto/sha256"
	"encoding/hex"
	"list"
	"strings"
)

_fence: "koordinator-reservation-fence"

// While a placeholder makes way for an owner, its Reservation has a label, and only we may bind pods to its node.
_fenceObjects: (_denial & {
	id: _fence
	policy: {
		failurePolicy: "Ignore"
		paramKind: {apiVersion: "scheduling.koordinator.sh/v1alpha1", kind: "Reservation"}
		matchConstraints: resourceRules: [_core & {operations: ["CREATE"], resources: ["pods/binding", "bindings"]}]
		validations: [{
			expression: """
				object.target.name != params.?status.?nodeName.orValue('')
				|| request.userInfo.username == 'system:serviceaccount:\(parameter.namespace):koord-scheduler'
				&& !('scheduling.koordinator.sh/fenced' in object.metadata.?annotations.orValue({}))
				"""
			message: "a Reservation on this node is being handed over to its owner"
		}]
	}
	binding: paramRef: {selector: matchLabels: "scheduling.koordinator.sh/fenced": "true", parameterNotFoundAction: "Allow"}
}).objects

_scheduler: {
	enabled: parameter.scheduler.enabled

	let lease = _lease & {id: "koord-scheduler"}
	let extenderLease = _lease & {id: "koord-extender"}
	let mounts = [{name: "config", mountPath: "/etc/koord-scheduler", readOnly: true}]
	let placeholders = parameter.scheduler.placeholders
	let extenderImage = [if parameter.extender.image != "" {parameter.extender.image}, _commonImage][0]
	let identity = _identity & {
		account: "koord-scheduler"
		grants: [
			{rules: [
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics"], verbs: ["list", "watch"]},
				{apiGroups: ["topology.node.k8s.io"], resources: ["noderesourcetopologies"], verbs: ["list", "watch"]},
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["devices"], verbs: ["list", "watch"]},
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["reservations"], verbs: ["list", "watch", "delete", if placeholders {"patch"}]},
				{apiGroups: ["scheduling.koordinator.sh"], resources: ["reservations/status"], verbs: ["patch"]},
			]},
			{within: parameter.namespace, rules: [
				{apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["create"]},
				{apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: [lease.id], verbs: ["get", "list", "watch", "update"]},
				{apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: [extenderLease.id], verbs: ["get", "list", "watch", "patch"]},
				// Probes and placeholders.
				{apiGroups: [""], resources: ["pods"], verbs: ["create"]},
			]},
		]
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
			volumeMounts: mounts
		}
		beside: [(_container & {
			given: parameter.extender
			defaults: {requests: {cpu: "100m", memory: "96Mi"}, limits: memory: "2Gi"}
			probed: port: "metrics"
		}).fields & {
			name:  "koord-extender"
			image: extenderImage
			command: ["koord-extender"]
			args: [
				"--config=/etc/koord-scheduler/extender.json",
				for flag in _leaseFlags {flag},
				if placeholders {"--placeholder-image=\(extenderImage)"},
				if placeholders if parameter.imagePullSecrets != _|_ {"--image-pull-secrets=" + strings.Join(parameter.imagePullSecrets, ",")},
			]
			env: [_podNamespace]
			ports: [{name: "metrics", containerPort: 8080}]
			volumeMounts: mounts
		}]
		template: {
			// Both read their configuration only as they start.
			metadata: annotations: "koordinator.sh/config-digest": hex.Encode(sha256.Sum256(_schedulerConfig + _extenderConfig))
			metadata: annotations: "kubectl.kubernetes.io/default-container": "koord-scheduler"
			spec: volumes: [{name: "config", configMap: name: "koord-scheduler-config"}]
		}
	}}
	setup: list.Concat([identity.objects, deployment.budget, if placeholders {_fenceObjects}, [lease.object, extenderLease.object, {
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: {name: "koord-scheduler-config", namespace: parameter.namespace, labels: _partOf}
		data: {"config.json": _schedulerConfig, "extender.json": _extenderConfig}
	}]])
	workload: deployment.object
}
