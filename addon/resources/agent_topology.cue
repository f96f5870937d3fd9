package main

_agentParts: topology: {
	args: ["--disable-unset-cpu-quota=\(parameter.agent.keepPinnedQuota)"]
}
