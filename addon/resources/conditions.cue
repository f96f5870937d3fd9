package main

// The matchConditions of the webhooks. They keep to the CEL of Kubernetes 1.28, which has no optional fields.

// `key` is an expression. `listed` is a list of the value, or an empty one.
_entry: {
	of:     *"object" | string
	field:  *"labels" | string
	key:    string
	found:  "has(\(of).metadata.\(field)) && \(key) in \(of).metadata.\(field)"
	listed: "(\(found) ? [\(of).metadata.\(field)[\(key)]] : [])"
}

_qos: (_entry & {key: "'koordinator.sh/qosClass'"}).listed
_priorityLabel: _entry & {key: "'koordinator.sh/priority-class'"}
_isProd: "(\(_priorityLabel.found) ? object.metadata.labels[\(_priorityLabel.key)] == 'koord-prod' : has(object.spec.priority) && object.spec.priority / 1000 == 9)"

_namesBatch: "exists(name, name.startsWith('kubernetes.io/batch-'))"
_hasBatch:   "exists(c, has(c.resources) && has(c.resources.requests) && c.resources.requests.\(_namesBatch) || has(c.resources) && has(c.resources.limits) && c.resources.limits.\(_namesBatch))"
_wantsBatch: "object.spec.containers.\(_hasBatch) || has(object.spec.initContainers) && object.spec.initContainers.\(_hasBatch) || has(object.spec.overhead) && object.spec.overhead.\(_namesBatch)"

_classChanges: "['koordinator.sh/qosClass', 'koordinator.sh/priority-class', 'koordinator.sh/priority'].exists(key, \((_entry & {key: "key"}).listed) != \((_entry & {of: "oldObject", key: "key"}).listed))"

_scheduling: "scheduling.koordinator.sh/"
_askKeys:    "'\(_scheduling)resource-spec', '\(_scheduling)numa-topology-spec', 'scheduling.alibabacloud.com/numa-topology-spec', 'cpuset-scheduler', 'cpu-policy', '\(_scheduling)device-allocate-hint', '\(_scheduling)device-joint-allocate', '\(_scheduling)gpu-partition-spec'"
_givenKeys:  "'\(_scheduling)resource-status', 'cpuset', '\(_scheduling)device-allocated', '\(_scheduling)gpu-minors', '\(_scheduling)gpu-ids'"

_asksHardware:    "has(object.metadata.annotations) && [\(_askKeys)].exists(key, key in object.metadata.annotations)"
_hardwareChanges: "(has(object.metadata.annotations) || has(oldObject.metadata.annotations)) && [\(_askKeys), \(_givenKeys)].exists(key, \((_entry & {field: "annotations", key: "key"}).listed) != \((_entry & {of: "oldObject", field: "annotations", key: "key"}).listed))"
_pinnedIsResized: "has(object.metadata.annotations) && ['\(_scheduling)resource-status', 'cpuset-scheduler'].exists(key, key in object.metadata.annotations) && object.spec != oldObject.spec"

_namesDevice: "exists(name, name.startsWith('koordinator.sh/') || name.startsWith('kubernetes.io/gpu') || name in ['aliyun.com/gpu', 'kubernetes.io/rdma', 'kubernetes.io/fpga'])"

// The API server has made a request of each limit.
_hasDevice:   "exists(c, has(c.resources) && has(c.resources.requests) && c.resources.requests.\(_namesDevice))"
_wantsDevice: "object.spec.containers.\(_hasDevice) || has(object.spec.initContainers) && object.spec.initContainers.\(_hasDevice)"

// These are the rules of koord/admission/validation.py. Of a pod's resources, an update can change only CPU and memory.
_podMayBeRefused: """
	\((_entry & {field: "annotations", key: "'scheduling.koordinator.sh/reserve-pod'"}).found)
	|| (request.operation == 'UPDATE' ? \(_classChanges) || \(_hardwareChanges) || \(_pinnedIsResized)
	: \(_asksHardware) || \(_wantsDevice) || (\(_qos) == ['BE'] ? \(_isProd)
	: \(_qos) in [['LSR'], ['LSE']] || \(_wantsBatch)))
	"""

_isSettings: "request.namespace + '/' + (has(request.name) ? request.name : '') in ['\(parameter.namespace)/\(parameter.configMapName)', 'kube-system/\(_ackConfigMap)']"

_labelsChange: "!has(object.metadata.labels) || !has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels"

_nodeIsAmplified: "has(object.metadata.annotations) && ['resource-amplification-ratio', 'raw-allocatable'].exists(name, 'node.koordinator.sh/' + name in object.metadata.annotations)"

_applicationAsksForRights: "\((_entry & {field: "annotations", key: "'app.oam.dev/filter-label-keys'"}).found) || has(object.spec) && has(object.spec.components) && object.spec.components.exists(c, has(c.type) && c.type.startsWith('koordinator-'))"
