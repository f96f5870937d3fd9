package main

_agentParts: locality: {
	args: ["--memory-locality=\(parameter.agent.memoryLocality)"]
}
