package main

// There is no caBundle here: the webhook writes it, and a declared one would be put back over it.
_hook: {
	_path: string
	// In CEL, the requests that are worth a call. The handlers give the same answers without it.
	_only: *"" | string

	sideEffects: "NoneOnDryRun"
	admissionReviewVersions: ["v1", "v1beta1"]
	timeoutSeconds: 5
	failurePolicy:  *"Ignore" | "Fail"
	clientConfig: service: {name: _webhookService, namespace: parameter.namespace, port: 443, path: _path}
	if _only != "" && _minor >= 28 {matchConditions: [{name: "concerns-us", expression: _only}]}
}

_core: {apiGroups: [""], apiVersions: ["v1"]}
_writes: operations: ["CREATE", "UPDATE"]
_profileRule: {apiGroups: ["config.koordinator.sh"], apiVersions: ["v1alpha1"], resources: ["clustercolocationprofiles"]}
_schedulingGroup: {apiGroups: ["scheduling.koordinator.sh"], apiVersions: ["v1alpha1"]}

// Whatever has to start before the webhook can answer must never wait for it.
_notExempt: matchExpressions: [
	{key: "kubernetes.io/metadata.name", operator: "NotIn", values: [parameter.namespace, "kube-system", "vela-system"]},
	{key: "control-plane", operator: "DoesNotExist"},
]

_mutatingHooks: [
	_hook & {
		name:  "mpod-create.koordinator.sh"
		_path: "/mutate-pod"
		rules: [_core & {operations: ["CREATE"], resources: ["pods"]}]
		namespaceSelector:  _notExempt
		failurePolicy:      parameter.webhook.failurePolicy
		reinvocationPolicy: "IfNeeded"
	},
	if _gates.ReservationMutatingWebhook {
		_hook & {
			name:  "mreservation-create.koordinator.sh"
			_path: "/mutate-reservation"
			rules: [_schedulingGroup & {operations: ["CREATE"], resources: ["reservations"]}]
			failurePolicy: parameter.webhook.failurePolicy
		}
	},
	if _gates.NodeMutatingWebhook {
		_hook & {
			name:  "mnode-status.koordinator.sh"
			_path: "/mutate-node-status"
			_only: _nodeIsAmplified
			rules: [_core & {operations: ["UPDATE"], resources: ["nodes/status"]}]
		}
	},
]

_validatingHooks: [
	_hook & {
		name:  "vprofile.koordinator.sh"
		_path: "/validate-profile"
		rules: [_profileRule & _writes]
	},
	if _gates.PodValidatingWebhook {
		_hook & {
			name:  "vpod.koordinator.sh"
			_path: "/validate-pod"
			_only: _podMayBeRefused
			rules: [_core & _writes & {resources: ["pods", "pods/resize"]}]
			namespaceSelector: _notExempt
			failurePolicy:     parameter.webhook.failurePolicy
		}
	},
	// These two always fail open: a broken webhook must not keep anyone from mending the settings or a node.
	if _gates.ConfigMapValidatingWebhook {
		_hook & {
			name:  "vconfigmap.koordinator.sh"
			_path: "/validate-configmap"
			_only: _isSettings
			rules: [_core & _writes & {resources: ["configmaps"]}]
			namespaceSelector: matchExpressions: [{key: "kubernetes.io/metadata.name", operator: "In", values: [parameter.namespace, "kube-system"]}]
		}
	},
	if _gates.NodeValidatingWebhook {
		_hook & {
			name:  "vnode.koordinator.sh"
			_path: "/validate-node"
			_only: _labelsChange
			rules: [_core & {operations: ["UPDATE"], resources: ["nodes"]}]
		}
	},
	// These two fail closed, or they would guard nothing.
	if parameter.applicationNamespaces != _|_ {
		_hook & {
			name:  "vorigin.koordinator.sh"
			_path: "/validate-origin"
			rules: [_profileRule & _writes, _schedulingGroup & _writes & {resources: ["reservations", "podmigrationjobs"]}]
			failurePolicy: "Fail"
		}
	},
	if parameter.applicationNamespaces != _|_ {
		_hook & {
			name:  "vapplication.koordinator.sh"
			_path: "/validate-application"
			_only: _applicationAsksForRights
			rules: [_writes & {apiGroups: ["core.oam.dev"], apiVersions: ["v1beta1"], resources: ["applications"]}]
			// The addon's own Application is in vela-system, and must stay editable while the webhook is broken.
			namespaceSelector: matchExpressions: [{
				key:      "kubernetes.io/metadata.name"
				operator: "NotIn"
				values: ["vela-system", for name in parameter.applicationNamespaces {name}]
			}]
			failurePolicy: "Fail"
		}
	},
]

_webhookConfigurations: [
	{
		apiVersion: "admissionregistration.k8s.io/v1"
		kind:       "MutatingWebhookConfiguration"
		metadata: {name: _mutating, labels: _partOf}
		webhooks: _mutatingHooks
	},
	{
		apiVersion: "admissionregistration.k8s.io/v1"
		kind:       "ValidatingWebhookConfiguration"
		metadata: {name: _validating, labels: _partOf}
		webhooks: _validatingHooks
	},
]
