package main

_agentParts: gpus: {
	args: []
}
