package main

import "list"

// What each of the agent's errands adds to its pod and its rights.
_agentParts: [string]: {
	args: *[] | [...]
	env: *[] | [...]
	mounts: *[] | [...]
	volumes: *[] | [...]
	rules: *[] | [...]
	ownNodeOnly: *[] | [...]
	capabilities: *[] | [...]
	container: {...}
	pod: {...}
}

_agent: {
	enabled: parameter.agent.enabled

	let chosen = parameter.agent
	let caps = parameter.agent.annotationCaps
	let evicts = list.Contains([for gate in _evictionGates {_gates[gate]}], true)

	// With the node's processes in sight, the first of these is as good as the node's own root.
	let extra = [for name, _ in {
		if _gates.CoreSched && chosen.hostPID {SYS_PTRACE: true}
		if chosen.killWhenRefused {KILL: true}
		for each in _agentParts for name in each.capabilities {(name): true}
	} {name}]
	let mounts = [{name: "cgroups", mountPath: "/host-cgroup"}, {name: "guard", mountPath: "/run/koordlet"}]

	let identity = _identity & {
		account: "koordlet"
		grants: [
			{rules: [
				{apiGroups: [""], resources: ["nodes", "pods"], verbs: ["list", "watch"]},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics", "nodeslos"], verbs: ["list", "watch"]},
				{apiGroups: ["slo.koordinator.sh"], resources: ["nodemetrics/status"], verbs: ["patch"]},
				if parameter.liveChanges {{apiGroups: ["resources.alibabacloud.com"], resources: ["cgroups"], verbs: ["list", "watch"]}},
				if evicts {{apiGroups: [""], resources: ["pods/eviction"], verbs: ["create"]}},
				for each in _agentParts for rule in each.rules {rule},
				_writeEvents,
			]},
			{within: parameter.namespace, rules: [
				{apiGroups: [""], resources: ["configmaps"], resourceNames: [_lifecycle], verbs: _read},
			]},
		]
	}
	setup: list.Concat([identity.objects, if _minor >= 30 {_ownNodeOnly}, if _minor >= 30 && evicts {_ownPodsOnly}])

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
			args: list.Concat([[
				"--cgroup-root-dir=/host-cgroup",
				"--prediction-cold-start-duration=\(chosen.predictionColdStart)",
				"--observe-only=\(chosen.observeOnly)",
				"--host-pid=\(chosen.hostPID)",
				if chosen.hostSysctls {"--sysctl-dir=/host-sysctls"},
				if chosen.hostSysctls || chosen.resctrl {"--writable-sys-dir=/host-sys"},
				"--amd-full-bandwidth=\(chosen.amdFullBandwidth)",
				"--live-changes=\(parameter.liveChanges)",
				"--report-containers=\(parameter.recommender.enabled && parameter.manager.enabled)",
				"--adaptive-wait-percent=\(chosen.adaptiveWaitPercent)",
				"--batch-period-milliseconds=\(chosen.batchPeriodMilliseconds)",
				"--memory-evict-grace-seconds=\(chosen.memoryEvictGraceSeconds)",
				"--only-evict-by-api=\(!chosen.killWhenRefused)",
				"--max-cpu-burst-percent=\(caps.cpuBurstPercent)",
				"--max-cfs-quota-burst-percent=\(caps.cfsQuotaBurstPercent)",
				"--max-cfs-quota-burst-period-seconds=\(caps.cfsQuotaBurstPeriodSeconds)",
				"--max-group-identity=\(caps.groupIdentity)",
				"--max-memory-protection-percent=\(caps.memoryProtectionPercent)",
				"--min-disk-bytes-per-second=\(caps.leastDiskBytesPerSecond)",
				"--allow-eviction-policy=\(caps.evictionPolicy)",
				for each in _agentParts for flag in each.args {flag},
			], (_gateFlags & {known: _agentGates}).flags])
			env: [
				_podNamespace,
				{name: "NODE_NAME", valueFrom: fieldRef: fieldPath: "spec.nodeName"},
				{name: "HOST_IP", valueFrom: fieldRef: fieldPath: "status.hostIP"},
				for each in _agentParts for variable in each.env {variable},
			]
			for each in _agentParts {each.container}
			ports: [{name: "metrics", containerPort: 9316}]
			if len(extra) > 0 {securityContext: capabilities: add: extra}
			volumeMounts: list.Concat([mounts, [
				{name: "state", mountPath: "/run/koordinator"},
				if chosen.hostSysctls {{name: "sysctls", mountPath: "/host-sysctls"}},
				if chosen.hostSysctls {{name: "sys-kernel", mountPath: "/host-sys/kernel"}},
				// /sys/fs/resctrl itself exists only on some CPUs, and may be mounted after the agent has started.
				if chosen.resctrl {{name: "sys-fs", mountPath: "/host-sys/fs", mountPropagation: "HostToContainer"}},
				for each in _agentParts for mount in each.mounts {mount},
			]])
		}
		// It clears cpu.idle when the agent cannot. It sleeps until that is switched on, which takes only the ConfigMap.
		beside: [{
			name: "koordlet-guard"
			command: ["koordlet-guard"]
			args: ["--cgroup-root-dir=/host-cgroup"]
			resources: {requests: {cpu: "10m", memory: "32Mi"}, limits: memory: "128Mi"}
			volumeMounts: list.Concat([mounts, [{name: "state", mountPath: "/run/koordinator", readOnly: true}]])
		}]
	}
	workload: {
		apiVersion: "apps/v1"
		kind:       "DaemonSet"
		metadata: {name: pod.app, namespace: parameter.namespace, labels: pod.selected & _partOf}
		spec: {
			selector: matchLabels: pod.selected
			updateStrategy: {type: "RollingUpdate", rollingUpdate: maxUnavailable: "20%"}
			template: pod.template & {metadata: annotations: "kubectl.kubernetes.io/default-container": pod.app, spec: {
				priorityClassName: "system-node-critical"
				hostPID:           chosen.hostPID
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
					{name: "guard", emptyDir: {medium: "Memory", sizeLimit: "1Mi"}},
					if chosen.hostSysctls {{name: "sysctls", hostPath: {path: "/proc/sys", type: "Directory"}}},
					if chosen.hostSysctls {{name: "sys-kernel", hostPath: {path: "/sys/kernel", type: "Directory"}}},
					if chosen.resctrl {{name: "sys-fs", hostPath: {path: "/sys/fs", type: "Directory"}}},
					for each in _agentParts for volume in each.volumes {volume},
				]
				for each in _agentParts {each.pod}
			}}
		}
	}
}
