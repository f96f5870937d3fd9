package main

_manager: {
	setup: (_identity & {
		account: "koord-manager"
		grants: [
			{rules: [
				{apiGroups: [""], resources: ["nodes", "pods"], verbs: ["list", "watch"]},
				{apiGroups: [""], resources: ["nodes/status"], verbs: ["patch"]},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics"], verbs: ["list", "watch", "create", "patch", "delete"]},
				_writeEvents,
			]},
			{within: parameter.namespace, rules: [
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [_settings.metadata.name], verbs: ["list", "watch"]},
				for rule in (_leaseRules & {lease: "koordinator-manager"}).rules {rule},
			]},
			{suffix: "-ack", within: "kube-system", rules: [
				{apiGroups: [""], resources: ["configmaps"], resourceNames: ["ack-slo-config"], verbs: ["list", "watch"]},
			]},
		]
	}).objects
	workload: (_deployment & {
		count: parameter.manager.replicas
		pod: {
			app: "koord-manager"
			probed: port: "metrics"
			main: {
				image: _image
				command: ["koord-manager"]
				args: ["--slo-config-name=\(_settings.metadata.name)"]
				env: [_podNamespace]
				ports: [{name: "metrics", containerPort: 8080}]
				resources: {requests: {cpu: "100m", memory: "128Mi"}, limits: memory: "2Gi"}
			}
		}
	}).object
}
