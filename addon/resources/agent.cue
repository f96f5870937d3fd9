package main

import "list"

// RBAC cannot tie an agent to its own node. From 1.30 its token names the node, and a policy can.
_ownNodeOnly: [
	{
		apiVersion: "admissionregistration.k8s.io/v1"
		kind:       "ValidatingAdmissionPolicy"
		metadata: {name: "koordinator-own-node-only", labels: _partOf}
		spec: {
			failurePolicy: "Fail"
			matchConstraints: resourceRules: [{
				apiGroups: ["slo.koordinator.sh"]
				apiVersions: ["*"]
				operations: ["UPDATE"]
				resources: ["nodemetrics/status"]
			}]
			matchConditions: [{
				name:       "is-the-agent"
				expression: "request.userInfo.username == 'system:serviceaccount:\(parameter.namespace):koordlet'"
			}]
			validations: [{
				expression: "object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])"
				message:    "an agent may report only on its own node"
			}]
		}
	},
	{
		apiVersion: "admissionregistration.k8s.io/v1"
		kind:       "ValidatingAdmissionPolicyBinding"
		metadata: {name: "koordinator-own-node-only", labels: _partOf}
		spec: {policyName: "koordinator-own-node-only", validationActions: ["Deny"]}
	},
]

_agent: {
	enabled: parameter.agent.enabled

	let identity = _identity & {
		account: "koordlet"
		grants: [
			{rules: [
				{apiGroups: [""], resources: ["nodes", "pods"], verbs: ["list", "watch"]},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics", "nodeslos"], verbs: ["list", "watch"]},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics/status"], verbs: ["patch"]},
				_writeEvents,
			]},
			{within: parameter.namespace, rules: [
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [_lifecycle], verbs: _read},
			]},
		]
	}
	setup: list.Concat([identity.objects, if _minor >= 30 {_ownNodeOnly}])

	let pod = _pod & {
		app:   "koordlet"
		given: parameter.agent
		defaults: {
			image: _commonImage
			requests: {cpu: "50m", memory: "96Mi"}
			limits: memory: "512Mi"
			tolerations: [{operator: "Exists"}]
		}
		probed: port: "metrics"
		main: {
			command: ["koordlet"]
			args: list.Concat([["--cgroup-root-dir=/host-cgroup", "--prediction-cold-start-duration=\(parameter.agent.predictionColdStart)"], (_gateFlags & {known: ["BatchResource"]}).flags])
			env: [_podNamespace, {name: "NODE_NAME", valueFrom: fieldRef: fieldPath: "spec.nodeName"}]
			ports: [{name: "metrics", containerPort: 9316}]
			volumeMounts: [{name: "cgroups", mountPath: "/host-cgroup"}, {name: "state", mountPath: "/run/koordinator"}]
		}
	}
	workload: {
		apiVersion: "apps/v1"
		kind:       "DaemonSet"
		metadata: {name: pod.app, namespace: parameter.namespace, labels: pod.selected & _partOf}
		spec: {
			selector: matchLabels: pod.selected
			updateStrategy: {type: "RollingUpdate", rollingUpdate: maxUnavailable: "20%"}
			template: pod.template & {spec: {
				priorityClassName: "system-node-critical"
				// Root owns the cgroup files, so no capability is needed. SELinux must let it reach them.
				securityContext: {runAsUser: 0, seLinuxOptions: type: "spc_t"}
				nodeSelector: {
					"kubernetes.io/os": "linux"
					if parameter.agent.nodeSelector != _|_ {for key, value in parameter.agent.nodeSelector {(key): "\(value)"}}
				}
				volumes: [
					{name: "cgroups", hostPath: {path: "/sys/fs/cgroup", type: "Directory"}},
					// Under /run, the restore record ends at a reboot, together with the cgroups it is about.
					{name: "state", hostPath: {path: "/run/koordinator", type: "DirectoryOrCreate"}},
				]
			}}
		}
	}
}
