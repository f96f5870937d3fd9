package main

_isTheAgent: {
	name:       "is-the-agent"
	expression: "request.userInfo.username == 'system:serviceaccount:\(parameter.namespace):koordlet'"
}
_agentsNode: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])"

// RBAC cannot tie an agent to its own node. From 1.30 its token names the node, and a policy can.
_ownNodeOnly: (_denial & {
	id: "koordinator-own-node-only"
	policy: {
		failurePolicy: "Fail"
		matchConstraints: resourceRules: [{
			apiGroups: ["slo.koordinator.sh"]
			apiVersions: ["*"]
			operations: ["UPDATE"]
			resources: ["nodemetrics/status"]
		}, for each in _agentParts for rule in each.ownNodeOnly {rule}]
		matchConditions: [_isTheAgent]
		validations: [{
			expression: "object.metadata.name in \(_agentsNode)"
			message:    "an agent may report only on its own node"
		}]
	}
}).objects

// An Eviction does not say where its pod runs, so each pod of its namespace is a parameter in turn.
_ownPodsOnly: (_denial & {
	id: "koordinator-own-pods-only"
	policy: {
		failurePolicy: "Fail"
		paramKind: {apiVersion: "v1", kind: "Pod"}
		matchConstraints: resourceRules: [_core & {operations: ["CREATE"], resources: ["pods/eviction"]}]
		matchConditions: [_isTheAgent]
		validations: [{
			expression: "params.metadata.name != request.name || params.spec.?nodeName.orValue('') in \(_agentsNode)"
			message:    "an agent may evict only the pods of its own node"
			reason:     "Forbidden"
		}]
	}
	binding: paramRef: {selector: {}, parameterNotFoundAction: "Allow"}
}).objects
