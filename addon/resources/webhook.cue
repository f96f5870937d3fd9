package main

import (
	"list"
	"strings"
)

_webhookService: "koordinator-webhook-service"
_webhookSecret:  "koordinator-webhook-certs"
_mutating:       "koordinator-mutating-webhook-configuration"
_validating:     "koordinator-validating-webhook-configuration"

_routes: parameter.scheduler.enabled && parameter.scheduler.routePods

_webhook: {
	enabled: parameter.webhook.enabled

	let identity = _identity & {
		account: "koord-webhook"
		grants: [
			{rules: [
				{apiGroups: ["config.koordinator.sh"], resources: ["clustercolocationprofiles"], verbs: ["list", "watch"]},
				{apiGroups: [""], resources: ["namespaces"], verbs: _read},
				{apiGroups: ["scheduling.k8s.io"], resources: ["priorityclasses"], verbs: _read},
				for kind, name in {mutating: _mutating, validating: _validating} {
					apiGroups: ["admissionregistration.k8s.io"]
					resources: ["\(kind)webhookconfigurations"]
					resourceNames: [name]
					verbs: ["list", "watch", "patch"]
				},
				// To see whether a node matches two entries of one setting.
				if _gates.ConfigMapValidatingWebhook {{apiGroups: [""], resources: ["nodes"], verbs: ["list"]}},
				if _routes {{apiGroups: ["scheduling.koordinator.sh"], resources: ["reservations"], verbs: ["list", "watch"]}},
				_writeEvents,
			]},
			if _gates.NodeValidatingWebhook {
				{suffix: "-ack", within: "kube-system", rules: [
					{apiGroups: [""], resources: ["configmaps"], resourceNames: [_ackConfigMap], verbs: ["get"]},
				]}
			},
			{within: parameter.namespace, rules: [
				{apiGroups: [""], resources: ["secrets"], resourceNames: [_webhookSecret], verbs: ["get", "list", "watch", "patch"]},
				// To replace the Secret if it is deleted. RBAC cannot limit `create` to a name.
				{apiGroups: [""], resources: ["secrets"], verbs: ["create"]},
				if _gates.NodeValidatingWebhook {
					{apiGroups: [""], resources: ["configmaps"], resourceNames: [parameter.configMapName], verbs: ["get"]}
				},
			]},
		]
	}
	let deployment = _deployment & {pod: {
		app:   "koord-webhook"
		given: parameter.webhook
		defaults: {image: _commonImage, requests: {cpu: "100m", memory: "128Mi"}, limits: memory: "512Mi"}
		probed: {port: "webhook", scheme: "HTTPS"}
		main: {
			command: ["koord-webhook"]
			args: list.Concat([
				[
					"--slo-config-name=\(parameter.configMapName)",
					"--route-pods=\(_routes)",
					if parameter.webhook.requireEntryNames {"--node-strategy-name-need-check=true"},
					if parameter.applicationNamespaces != _|_ {"--application-namespaces=" + strings.Join(parameter.applicationNamespaces, ",")},
				],
				(_gateFlags & {known: list.Concat([_profileGates, _routeGates])}).flags,
			])
			env: [_podNamespace]
			ports: [{name: "webhook", containerPort: 9876}, {name: "metrics", containerPort: 8080}]
			volumeMounts: [{name: "scratch", mountPath: "/tmp"}]
			// It goes on serving until every API server has dropped it from the Service.
			lifecycle: preStop: exec: command: ["sleep", "5"]
		}
		template: spec: volumes: [{name: "scratch", emptyDir: {medium: "Memory", sizeLimit: "8Mi"}}]
	}}
	setup: list.Concat([identity.objects, deployment.budget, [
		// It declares no data, so that re-applying it leaves the certificates alone.
		{
			apiVersion: "v1"
			kind:       "Secret"
			metadata: {name: _webhookSecret, namespace: parameter.namespace, labels: _partOf}
			type: "Opaque"
		},
		{
			apiVersion: "v1"
			kind:       "Service"
			metadata: {name: _webhookService, namespace: parameter.namespace, labels: _partOf}
			spec: {
				selector: "app.kubernetes.io/name": "koord-webhook"
				ports: [{name: "webhook", port: 443, targetPort: "webhook"}]
			}
		},
	]])
	workload: deployment.object
}
