package main

_agentParts: locality: {
	args: ["--memory-locality=\(parameter.agent.memoryLocality)"]
	if parameter.agent.memoryLocality {
		// migrate_pages(2) takes the right to inspect the process. SYS_NICE would let it move others' pages too.
		capabilities: ["SYS_PTRACE"]
		// containerd's default profile refuses the call under any capability.
		container: securityContext: seccompProfile: type: "Unconfined"
	}
}
