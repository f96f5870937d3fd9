import "strings"

"koordinator-pod-migration-job": {
	type:        "component"
	description: "Moves one pod to another node."
	attributes: {
		workload: type: "autodetects.core.oam.dev"
		status: {
			healthPolicy: #"""
				phase: *"" | string
				if context.output.status != _|_ if context.output.status.phase != _|_ {
					phase: context.output.status.phase
				}
				isHealth: phase == "Succeeded"
				"""#
			customStatus: #"""
				phase:  *"Pending: no descheduler has picked it up; see descheduler.enabled" | string
				detail: *"" | string
				if context.output.status != _|_ {
					if context.output.status.phase != _|_ {phase: context.output.status.phase}
					if context.output.status.message != _|_ {detail: ": " + context.output.status.message}
				}
				message: phase + detail
				"""#
		}
	}
}

template: {
	_given: {for field, value in parameter if (value & null) == _|_ {(field): value}}

	output: {
		apiVersion: "scheduling.koordinator.sh/v1alpha1"
		kind:       "PodMigrationJob"
		metadata: {
			name: *context.name | string
			if _given.name != _|_ {name: _given.name}
		}
		spec: {
			for field, value in _given if field != "name" && field != "mode" && field != "podRef" {(field): value}
			podRef: parameter.podRef
			podRef: namespace: *context.namespace | string
			mode: [if strings.HasSuffix(parameter.mode, "Directly") {"EvictDirectly"}, "ReservationFirst"][0]
		}
	}

	parameter: close({
		// +usage=Name of the job, which is cluster-wide. The default is the component's name
		name?: string | null
		// +usage=The pod to move
		podRef: close({
			// +usage=The pod's name
			name: string
			// +usage=The pod's namespace. The default is the Application's
			namespace?: string
			// +usage=Move it only if it still has this UID
			uid?: string
			// +usage=v1
			apiVersion?: string
			// +usage=Pod
			kind?: string
			// +usage=Accepted, and not used
			resourceVersion?: string
			// +usage=Accepted, and not used
			fieldPath?: string
		})
		// +usage=ReservationFirst holds the new place before it evicts; EvictDirectly does not. The long spellings mean the same
		mode: *"ReservationFirst" | "EvictDirectly" | "PodMigrationJobModeReservationFirst" | "PodMigrationJobModeEvictDirectly" | "PodMigrationJobModeEvictionDirectly"
		// +usage=Hold the job back
		paused: *false | bool
		// +usage=How long it may take, such as 5m
		ttl?: =~"^(0|([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+)$" | null
		// +usage=The new place: reservationRef names a Reservation, template describes one, and preemptionOptions says how to preempt
		reservationOptions?: close({
			// +usage=An existing Reservation to use
			reservationRef?: {...}
			// +usage=The metadata and spec of the Reservation to make
			template?: {...}
			// +usage=How to preempt for it
			preemptionOptions?: {...}
		}) | null
		// +usage=Kubernetes' DeleteOptions for the old pod, such as gracePeriodSeconds
		deleteOptions?: {...} | null
	})
}
