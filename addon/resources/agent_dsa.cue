package main

_agentParts: dsa: {
	let offers = parameter.agent.dsaQueues > 0

	args: [
		"--dsa-queues=\(parameter.agent.dsaQueues)",
		if offers && !parameter.agent.hostSysctls && !parameter.agent.resctrl {"--writable-sys-dir=/host-sys"},
	]

	// /sys/bus/dsa exists only where the driver is loaded, and its links lead into /sys/devices.
	let folders = [
		{name: "sys-bus", from: "/sys/bus", to: "/host-sys/bus"},
		{name: "sys-devices", from: "/sys/devices", to: "/host-sys/devices"},
		{name: "device-plugins", from: "/var/lib/kubelet/device-plugins", to: from},
	]
	mounts: [for each in folders if offers {name: each.name, mountPath: each.to}]
	volumes: [for each in folders if offers {name: each.name, hostPath: {path: each.from, type: "Directory"}}]
}
