package main

import "list"

_partOf: "app.kubernetes.io/part-of": "koordinator"

_read: ["get", "list", "watch"]
_writeEvents: {apiGroups: [""], resources: ["events"], verbs: ["create"]}

// A Lease is declared, with no spec, so that it goes with the addon. RBAC cannot limit `create` to a name.
_lease: {
	id: string
	object: {
		apiVersion: "coordination.k8s.io/v1"
		kind:       "Lease"
		metadata: {name: id, namespace: parameter.namespace, labels: _partOf}
	}
	rules: [
		{apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["create"]},
		{apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: [id], verbs: ["get", "patch"]},
	]
}

// A component's ServiceAccount, with its rights.
_identity: {
	account: string
	// Rights of its own. One without `within` holds in the whole cluster.
	grants: [...{suffix: *"" | string, within: *"" | string, rules: [...]}]
	// Roles that Kubernetes ships.
	builtIn: [...{suffix: string, within: *"" | string, role: string}]

	let roles = [for g in grants {suffix: g.suffix, within: g.within, role: "koordinator:\(account)\(g.suffix)"}]
	objects: list.Concat([
		[{
			apiVersion: "v1"
			kind:       "ServiceAccount"
			metadata: {name: account, namespace: parameter.namespace, labels: _partOf}
		}],
		[for g in grants {
			apiVersion: "rbac.authorization.k8s.io/v1"
			metadata: {name: "koordinator:\(account)\(g.suffix)", labels: _partOf}
			rules: g.rules
			if g.within == "" {kind: "ClusterRole"}
			if g.within != "" {kind: "Role", metadata: namespace: g.within}
		}],
		[for r in list.Concat([roles, builtIn]) {
			apiVersion: "rbac.authorization.k8s.io/v1"
			metadata: {name: "koordinator:\(account)\(r.suffix)", labels: _partOf}
			subjects: [{kind: "ServiceAccount", name: account, namespace: parameter.namespace}]
			roleRef: {apiGroup: "rbac.authorization.k8s.io", name: r.role}
			if r.within == "" {kind: "ClusterRoleBinding", roleRef: kind: "ClusterRole"}
			if r.within != "" {kind: "RoleBinding", roleRef: kind: "Role", metadata: namespace: r.within}
		}],
	])
}

// An admission policy that refuses requests, for a limit that RBAC cannot express.
_denial: {
	id: string
	policy: {...}
	binding: {...}
	let common = {apiVersion: "admissionregistration.k8s.io/v1", metadata: {name: id, labels: _partOf}}
	objects: [
		common & {kind: "ValidatingAdmissionPolicy", spec: policy},
		common & {kind: "ValidatingAdmissionPolicyBinding", spec: binding & {policyName: id, validationActions: ["Deny"]}},
	]
}
