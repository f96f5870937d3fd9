package main

// There is no caBundle here: the webhook writes it, and a declared one would be put back over it.
_hook: {
	sideEffects: "NoneOnDryRun"
	admissionReviewVersions: ["v1", "v1beta1"]
	timeoutSeconds: 5
	clientConfig: service: {name: _webhookService, namespace: parameter.namespace, port: 443}
}

// Whatever has to start before the webhook can answer must never wait for it.
_notExempt: matchExpressions: [
	{key: "kubernetes.io/metadata.name", operator: "NotIn", values: [parameter.namespace, "kube-system", "vela-system"]},
	{key: "control-plane", operator: "DoesNotExist"},
]

_webhookConfigurations: [
	{
		apiVersion: "admissionregistration.k8s.io/v1"
		kind:       "MutatingWebhookConfiguration"
		metadata: {name: _mutating, labels: _partOf}
		webhooks: [_hook & {
			name: "mpod-create.koordinator.sh"
			clientConfig: service: path: "/mutate-pod"
			rules: [{apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"]}]
			namespaceSelector:  _notExempt
			failurePolicy:      parameter.webhook.failurePolicy
			reinvocationPolicy: "IfNeeded"
		}]
	},
	{
		apiVersion: "admissionregistration.k8s.io/v1"
		kind:       "ValidatingWebhookConfiguration"
		metadata: {name: _validating, labels: _partOf}
		webhooks: [_hook & {
			name: "vprofile.koordinator.sh"
			clientConfig: service: path: "/validate-profile"
			rules: [{
				apiGroups: ["config.koordinator.sh"]
				apiVersions: ["v1alpha1"]
				operations: ["CREATE", "UPDATE"]
				resources: ["clustercolocationprofiles"]
			}]
			failurePolicy: "Ignore"
		}]
	},
]
