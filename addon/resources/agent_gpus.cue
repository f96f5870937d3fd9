package main

_agentParts: gpus: {
	// NVIDIA's runtime then mounts NVML, and none of the libraries that compute. Other runtimes ignore both.
	if _gates.Accelerators {
		env: [{name: "NVIDIA_VISIBLE_DEVICES", value: "all"}, {name: "NVIDIA_DRIVER_CAPABILITIES", value: "utility"}]
	}
	if parameter.agent.runtimeClassName != "" {pod: runtimeClassName: parameter.agent.runtimeClassName}

	// With the gate off, it still takes back the cards that it has listed.
	rules: [{
		apiGroups: ["scheduling.koordinator.sh"]
		resources: ["devices"]
		verbs: ["get", "patch", if _gates.Accelerators for verb in ["list", "watch", "create"] {verb}]
	}]
	ownNodeOnly: [{
		apiGroups: ["scheduling.koordinator.sh"]
		apiVersions: ["*"]
		operations: ["CREATE", "UPDATE"]
		resources: ["devices"]
	}]
}
