package main

_agentParts: dsa: {
	args: ["--dsa-queues=\(parameter.agent.dsaQueues)"]
}
