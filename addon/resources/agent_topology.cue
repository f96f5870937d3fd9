package main

_agentParts: topology: {
	let folder = parameter.agent.kubeletDir
	let kinds = {apiGroups: ["topology.node.k8s.io"], resources: ["noderesourcetopologies"]}

	args: [
		"--disable-unset-cpu-quota=\(parameter.agent.keepPinnedQuota)",
		if folder != "" {"--kubelet-root-dir=/host-kubelet"},
	]
	// The kubelet replaces its state file by renaming, so a mount of that file alone would go stale.
	// With the propagation, the agent does not keep the volumes of pods that have gone mounted.
	mounts: [if folder != "" {{name: "kubelet", mountPath: "/host-kubelet", readOnly: true, mountPropagation: "HostToContainer"}}]
	volumes: [if folder != "" {{name: "kubelet", hostPath: {path: folder, type: "Directory"}}}]
	// With its gate off, the agent still empties a report that it made earlier.
	rules: [kinds & {verbs: ["list", "watch", "create", "patch"]}]
	ownNodeOnly: [kinds & {apiVersions: ["*"], operations: ["CREATE", "UPDATE"]}]
}
