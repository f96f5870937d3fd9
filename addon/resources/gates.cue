package main

import (
	"list"
	"strings"
)

// The gates that bear on what a profile does, and those that each switch one of the webhook's routes.
_profileGates: ["ColocationProfileSkipMutatingResources", "ColocationProfileSkipValidatingPriority", "DisableExtendedResourceSpec"]
_routeGates: ["PodValidatingWebhook", "ConfigMapValidatingWebhook", "NodeValidatingWebhook", "NodeMutatingWebhook", "ReservationMutatingWebhook"]

// The agent's gates that evict, and all of its gates.
_evictionGates: ["BEMemoryEvict", "BECPUEvict", "MemoryAllocatableEvict", "CPUAllocatableEvict", "MemoryEvict", "CPUEvict"]
_agentGates: list.Concat([
	["BatchResource", "BECPUSuppress", "CPUBurst", "GroupIdentity", "CoreSched", "CPUSetAllocator", "PSICollector"],
	["CgroupReconcile", "BlkIOReconcile", "RdtResctrl", "Resctrl", "ResctrlCollector", "SystemConfig"],
	["BECPUManager", "NodeTopologyReport", "Accelerators"],
	_evictionGates,
])

_gateSettings: [
	for text in strings.Split(parameter.featureGates, ",") if strings.TrimSpace(text) != "" {
		let parts = strings.Split(strings.TrimSpace(text), "=")
		{name: parts[0], value: parts[1]}
	},
]

// The gates on which an object or a right depends. As in the daemons, a gate's own name wins, and then the last.
_gates: {
	for gate, preset in {
		ColocationProfileController: false
		PodValidatingWebhook:        true
		ConfigMapValidatingWebhook:  true
		NodeValidatingWebhook:       false
		NodeMutatingWebhook:         false
		ReservationMutatingWebhook:  false
		CoreSched:                   false
		NodeTopologyReport:          true
		Accelerators:                true
		BEMemoryEvict:               true
		BECPUEvict:                  true
		MemoryAllocatableEvict:      false
		CPUAllocatableEvict:         false
		MemoryEvict:                 false
		CPUEvict:                    false
	} {
		let group = [if preset {"AllBeta"}, "AllAlpha"][0]
		let values = [preset, for wanted in [group, gate] for s in _gateSettings if s.name == wanted {s.value == "true"}]
		(gate): values[len(values)-1]
	}
}

// The flag that gives a component those feature gates that it knows, if any is set.
_gateFlags: {
	known: [...string]
	let own = [for s in _gateSettings if list.Contains(list.Concat([known, ["AllAlpha", "AllBeta"]]), s.name) {"\(s.name)=\(s.value)"}]
	flags: [if len(own) > 0 {"--feature-gates=" + strings.Join(own, ",")}]
}
