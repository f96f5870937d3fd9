package main

import "list"

// In a packaged addon the image is a default. As text, it does not compete with a container's own default.
_commonImage: [if parameter.image != "" {"\(parameter.image)"}, "localhost/koordinator:\(context.metadata.version)"][0]

_leaseFlags: [if parameter.leaseSeconds != 15 {"--lease-seconds=\(parameter.leaseSeconds)"}]

_podNamespace: {name: "POD_NAMESPACE", valueFrom: fieldRef: fieldPath: "metadata.namespace"}

// The resources and probes of a container.
_container: {
	// Its block of parameters, and what holds where that is silent.
	given: {...}
	defaults: {requests: {...}, limits: {...}, ...}
	// The port of /healthz, and the path of the readiness probe.
	probed: {port: string, scheme: *"HTTP" | "HTTPS"}
	readiness: *"/readyz" | string

	let requested = [if given.resources != _|_ if given.resources.requests != _|_ for resource, _ in given.resources.requests {resource}]

	fields: {
		resources: {for section in ["requests", "limits"] {
			(section): {
				// A default limit might be below the request that is given.
				for resource, amount in defaults[section] if !list.Contains(requested, resource) {(resource): *amount | string}
				if given.resources != _|_ if given.resources[section] != _|_ {
					for resource, amount in given.resources[section] {(resource): "\(amount)"}
				}
			}
		}}
		startupProbe: {httpGet: probed & {path: "/healthz"}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
		livenessProbe: {httpGet: probed & {path: "/healthz"}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 4}
		readinessProbe: {httpGet: probed & {path: readiness}, periodSeconds: 3, timeoutSeconds: 5}
	}
}

// The pod of any component.
_pod: _container & {
	app: string
	given: _
	fields: _
	defaults: {image: string, requests: {...}, limits: {...}, tolerations: *[] | [...]}
	main: {...}
	// More containers, which get the restrictions of the first, and by default its image.
	beside: *[] | [...]

	let common = {
		image: *[if given.image != "" {given.image}, defaults.image][0] | string
		imagePullPolicy: parameter.imagePullPolicy
		securityContext: {
			readOnlyRootFilesystem:   true
			allowPrivilegeEscalation: false
			capabilities: drop: ["ALL"]
		}
		terminationMessagePolicy: "FallbackToLogsOnError"
	}

	selected: "app.kubernetes.io/name": app
	template: {
		metadata: labels: selected & _partOf
		spec: {
			serviceAccountName: app
			securityContext: seccompProfile: type: "RuntimeDefault"
			if parameter.imagePullSecrets != _|_ {
				imagePullSecrets: [for secret in parameter.imagePullSecrets {name: secret}]
			}
			if given.tolerations != _|_ {
				// On the command line, value=true is a boolean.
				tolerations: [for t in given.tolerations {
					for field, v in t if field != "value" {(field): v}
					if t.value != _|_ {value: "\(t.value)"}
				}]
			}
			if given.tolerations == _|_ if len(defaults.tolerations) > 0 {tolerations: defaults.tolerations}
			containers: [main & common & fields & {name: app}, for each in beside {each & common}]
		}
	}
}

// A replicated component. It needs nothing of its node, so it runs as nobody.
_deployment: {
	pod: _pod
	let meta = {name: pod.app, namespace: parameter.namespace, labels: pod.selected & _partOf}
	object: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata:   meta
		spec: {
			replicas: pod.given.replicas
			selector: matchLabels: pod.selected
			strategy: {type: "RollingUpdate", rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
			template: pod.template & {spec: {
				priorityClassName: "system-cluster-critical"
				securityContext: {runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534}
				nodeSelector: {
					"kubernetes.io/os": "linux"
					if parameter.nodeSelector != _|_ {for key, value in parameter.nodeSelector {(key): "\(value)"}}
				}
				affinity: podAntiAffinity: preferredDuringSchedulingIgnoredDuringExecution: [{
					weight: 100
					podAffinityTerm: {topologyKey: "kubernetes.io/hostname", labelSelector: matchLabels: pod.selected}
				}]
			}}
		}
	}
	budget: [if pod.given.replicas > 1 {
		apiVersion: "policy/v1"
		kind:       "PodDisruptionBudget"
		metadata:   meta
		spec: {
			selector: matchLabels: pod.selected
			maxUnavailable: 1
			// A replica that is broken anyway must not block a drain.
			if _minor >= 27 {unhealthyPodEvictionPolicy: "AlwaysAllow"}
		}
	}]
}
