"koordinator-reservation": {
	type:        "component"
	description: "Holds capacity on a node for pods that do not exist yet."
	attributes: {
		workload: type: "autodetects.core.oam.dev"
		status: {
			healthPolicy: #"""
				phase: *"" | string
				if context.output.status != _|_ if context.output.status.phase != _|_ {
					phase: context.output.status.phase
				}
				isHealth: phase == "Available" || phase == "Succeeded"
				"""#
			customStatus: #"""
				phase: *"Pending" | string
				node:  *"" | string
				if context.output.status != _|_ {
					if context.output.status.phase != _|_ {phase: context.output.status.phase}
					if context.output.status.nodeName != _|_ {node: " on " + context.output.status.nodeName}
				}
				why: *"" | string
				if context.output.status != _|_ if context.output.status.conditions != _|_ {
					let reasons = [for kind in ["Ready", "Scheduled", "FullySupported"] for c in context.output.status.conditions if c.type == kind && c.status == "False" if c.message != _|_ {c.message}]
					if len(reasons) > 0 {why: ": " + reasons[0]}
				}
				message: phase + node + why
				"""#
		}
	}
}

template: {
	_given: {for field, value in parameter if (value & null) == _|_ {(field): value}}

	output: {
		apiVersion: "scheduling.koordinator.sh/v1alpha1"
		kind:       "Reservation"
		metadata: {
			name: *context.name | string
			if _given.name != _|_ {name: _given.name}
		}
		spec: {
			for field, value in _given if field != "name" && field != "template" && field != "owners" {(field): value}
			owners: parameter.owners
			// These conflict on purpose. A least length in the parameters would break vela's conversion to OpenAPI.
			// So would the conflict itself, but for that conversion the component has no name.
			if context.name != "" {
				if len(parameter.owners) == 0 {owners: "give at least one"}
				if len(parameter.template.spec.containers) == 0 {template: spec: containers: "give at least one"}
			}
			template: {
				spec: parameter.template.spec
				if parameter.template.metadata != _|_ {metadata: parameter.template.metadata}
				if parameter.template.namespace != _|_ {metadata: namespace: parameter.template.namespace}
			}
			// To Koordinator the earlier of the two counts, so the default lifetime must not cut a given expiry short.
			if _given.ttl == _|_ {ttl: [if _given.expires != _|_ {"0s"}, "24h"][0]}
		}
	}

	parameter: close({
		// +usage=Name of the Reservation, which is cluster-wide. The default is the component's name
		name?: string | null
		// +usage=A pod template, which says what to reserve and where
		template: close({
			// +usage=Labels, annotations and namespace of the template
			metadata?: {...}
			// +usage=Short for metadata.namespace
			namespace?: string
			// +usage=A pod spec
			spec: {
				// +usage=The containers whose requests are reserved
				containers: [...]
				...
			}
		})
		// +usage=The pods that may use it. A pod must fit one entry, in all that the entry gives
		owners: [...#Owner]
		// +usage=How long it lasts, such as 90m. 0s means for ever. The default is 24h, or 0s if expires is given
		ttl?: =~"^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+)$" | null
		// +usage=When it ends, as an RFC 3339 time
		expires?: =~"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(Z|[-+][0-9:]{5})$" | null
		// +usage=Reserve capacity that running pods still hold
		preAllocation?: bool | null
		// +usage=Whether the first owner uses it up. The default is true
		allocateOnce?: bool | null
		// +usage=Aligned lets an owner add the node's free capacity; Restricted does not
		allocatePolicy?: =~"^(Aligned|Restricted)$" | null
		// +usage=Close it to new owners
		unschedulable?: bool | null
		// +usage=Taints that an owner must tolerate, each with key, value and effect
		taints?: [...close({
			// +usage=The taint's key
			key: string
			// +usage=The taint's value
			value?: string
			// +usage=The taint's effect
			effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute"
		})] | null
	})

	#Owner: {
		// +usage=One pod, by name, namespace or uid
		object?: {...}
		// +usage=The pods of one controller, by apiVersion, kind, name and uid
		controller?: {...}
		// +usage=Pods, by their labels
		labelSelector?: {
			// +usage=Labels that must have these values
			matchLabels?: {[string]: string}
			// +usage=Tests on labels that must all hold
			matchExpressions?: [...]
		}
	}
}
