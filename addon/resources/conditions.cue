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

// These are the rules of koord/admission/validation.py. An update cannot change a pod's resources.
_podMayBeRefused: """
	\((_entry & {field: "annotations", key: "'scheduling.koordinator.sh/reserve-pod'"}).found)
	|| (request.operation == 'UPDATE' ? \(_classChanges)
	: \(_qos) == ['BE'] ? \(_isProd)
	: \(_qos) in [['LSR'], ['LSE']] || \(_wantsBatch))
	"""

_isSettings: "request.namespace + '/' + (has(request.name) ? request.name : '') in ['\(parameter.namespace)/\(parameter.configMapName)', 'kube-system/\(_ackConfigMap)']"

_labelsChange: "!has(object.metadata.labels) || !has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels"

_nodeIsAmplified: "has(object.metadata.annotations) && ['resource-amplification-ratio', 'raw-allocatable'].exists(name, 'node.koordinator.sh/' + name in object.metadata.annotations)"

_applicationAsksForRights: "\((_entry & {field: "annotations", key: "'app.oam.dev/filter-label-keys'"}).found) || has(object.spec) && has(object.spec.components) && object.spec.components.exists(c, has(c.type) && c.type.startsWith('koordinator-'))"
