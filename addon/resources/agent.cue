package main

_agent: {
	setup: (_identity & {
		account: "koordlet"
		grants: [{rules: [
			{apiGroups: [""], resources: ["nodes", "pods"], verbs: ["list", "watch"]},
			{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics"], verbs: ["list", "watch"]},
			{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics/status"], verbs: ["patch"]},
			_writeEvents,
		]}]
	}).objects

	let pod = _pod & {
		app: "koordlet"
		probed: port: "metrics"
		main: {
			image: _image
			command: ["koordlet"]
			args: ["--cgroup-root-dir=/host-cgroup"]
			env: [_podNamespace, {name: "NODE_NAME", valueFrom: fieldRef: fieldPath: "spec.nodeName"}]
			ports: [{name: "metrics", containerPort: 9316}]
			resources: {requests: {cpu: "50m", memory: "96Mi"}, limits: memory: "512Mi"}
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
				nodeSelector: "kubernetes.io/os": "linux"
				tolerations: [{operator: "Exists"}]
				volumes: [
					{name: "cgroups", hostPath: {path: "/sys/fs/cgroup", type: "Directory"}},
					// Under /run, the restore record ends at a reboot, together with the cgroups it is about.
					{name: "state", hostPath: {path: "/run/koordinator", type: "DirectoryOrCreate"}},
				]
			}}
		}
	}
}
