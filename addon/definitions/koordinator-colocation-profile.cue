import "strings"

"koordinator-colocation-profile": {
	type:        "component"
	description: "Gives matching pods a QoS class, a priority, a scheduler and batch resources as they are created."
	attributes: {
		workload: type: "autodetects.core.oam.dev"
		status: {
			healthPolicy: "isHealth: true"
			customStatus: #"""
				_notes: [if context.output.metadata.annotations != _|_ {context.output.metadata.annotations}, {}][0]
				_effect: [if _notes["config.koordinator.sh/audit"] != _|_ {"under audit: changes no pod"}, "applies to new pods"][0]
				_folded: [if _notes["config.koordinator.sh/folded-keys"] != _|_ {"; read as if under matchLabels: " + _notes["config.koordinator.sh/folded-keys"]}, ""][0]
				message: _effect + _folded
				"""#
		}
	}
}

template: {
	_selectors: ["namespaceSelector", "selector"]
	_elsewhere: {name: 0, audit: 0, controllerManaged: 0, skipUpdateResources: 0, namespaceSelector: 0, selector: 0}
	_given: {for field, value in parameter if (value & null) == _|_ {(field): value}}

	// A label written beside matchLabels, not under it, would be pruned, and the profile would match every pod.
	_stray: {for field in _selectors {
		(field): {
			if _given[field] != _|_ {
				for key, value in _given[field] if key != "matchLabels" && key != "matchExpressions" {(key): value & string}
			}
		}
	}}
	_folded: [for field in _selectors for key, _ in _stray[field] {"\(field).\(key)"}]

	output: {
		apiVersion: "config.koordinator.sh/v1alpha1"
		kind:       "ClusterColocationProfile"
		metadata: {
			name: *context.name | string
			if _given.name != _|_ {name: _given.name}
			if len(_folded) > 0 {annotations: "config.koordinator.sh/folded-keys": strings.Join(_folded, ", ")}
			if parameter.audit {annotations: "config.koordinator.sh/audit": "true"}
			if parameter.controllerManaged {labels: "config.koordinator.sh/controller-managed": "true"}
			if parameter.skipUpdateResources {annotations: "config.koordinator.sh/skip-update-resources": "true"}
		}
		spec: {
			for field, value in _given if _elsewhere[field] == _|_ {
				(field): value
			}
			for field in _selectors if _given[field] != _|_ {
				(field): {
					for key, value in _given[field] if key == "matchLabels" || key == "matchExpressions" if (value & null) == _|_ {(key): value}
					if len(_stray[field]) > 0 {matchLabels: _stray[field]}
				}
			}
		}
	}

	#Selector: {
		// +usage=Labels that must have these values
		matchLabels?: {[string]: string} | null
		// +usage=Tests on labels that must all hold
		matchExpressions?: null | [...{
			// +usage=The label to test
			key: string
			// +usage=How to test it
			operator: "In" | "NotIn" | "Exists" | "DoesNotExist"
			// +usage=Required for In and NotIn
			values?: [...string]
		}]
		...
	}

	// `vela show` prints the first type, so null comes last, and `& _` keeps it from calling a selector null.
	parameter: close({
		// +usage=Name of the profile, which is cluster-wide. The default is the component's name
		name?: string | null
		// +usage=Namespaces whose pods may match, as a selector like the next. Absent or empty matches all
		namespaceSelector?: (#Selector | null) & _
		// +usage=Pods that match: matchLabels, and matchExpressions with key, operator and values. Absent or empty matches all
		selector?: (#Selector | null) & _
		// +usage=Percent of matching pods to change, as 30 or "30%". The default is 100
		probability?: int | =~"^[0-9]+%$" | null
		// +usage=Labels to set on the pod
		labels?: {[string]: string} | null
		// +usage=Annotations to set on the pod
		annotations?: {[string]: string} | null
		// +usage=Labels to copy, from source key to target key
		labelKeysMapping?: {[string]: string} | null
		// +usage=Annotations to copy, from source key to target key
		annotationKeysMapping?: {[string]: string} | null
		// +usage=Text to append to the value of each of these labels that the pod has
		labelSuffixes?: {[string]: string} | null
		// +usage=The scheduler that places the pod, such as koord-scheduler
		schedulerName?: string | null
		// +usage=The pod's QoS class: LSE, LSR, LS, BE or SYSTEM
		qosClass?: =~"^(LSE|LSR|LS|BE|SYSTEM)$" | null
		// +usage=An existing PriorityClass, such as koord-batch
		priorityClassName?: string | null
		// +usage=The pod's rank within its priority class; higher wins
		koordinatorPriority?: int & >=-2147483648 & <=2147483647 | null
		// +usage=A strategic merge patch for the whole pod, applied last
		patch?: {...} | null
		// +usage=Leave cpu and memory as they are, even at batch or mid priority
		skipUpdateResources: *false | bool
		// +usage=Change no pod, and count those that it would have changed
		audit: *false | bool
		// +usage=Also apply its labels, annotations and patch to pods that are pending. It needs the gate ColocationProfileController
		controllerManaged: *false | bool
	})
}
