package main

_image: [if parameter.image != "" {parameter.image}, "localhost/koordinator:\(context.metadata.version)"][0]

_podNamespace: {name: "POD_NAMESPACE", valueFrom: fieldRef: fieldPath: "metadata.namespace"}

// The pod of any component.
_pod: {
	app: string
	// The port of /healthz and /readyz.
	probed: {port: string, scheme: *"HTTP" | "HTTPS"}
	main: {...}

	selected: "app.kubernetes.io/name": app
	template: {
		metadata: labels: selected & _partOf
		spec: {
			serviceAccountName: app
			securityContext: seccompProfile: type: "RuntimeDefault"
			containers: [main & {
				name:            app
				imagePullPolicy: parameter.imagePullPolicy
				securityContext: {
					readOnlyRootFilesystem:   true
					allowPrivilegeEscalation: false
					capabilities: drop: ["ALL"]
				}
				terminationMessagePolicy: "FallbackToLogsOnError"
				startupProbe: {httpGet: probed & {path: "/healthz"}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
				livenessProbe: {httpGet: probed & {path: "/healthz"}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 4}
				readinessProbe: {httpGet: probed & {path: "/readyz"}, periodSeconds: 3, timeoutSeconds: 5}
			}]
		}
	}
}

// A replicated component. It needs nothing of its node, so it runs as nobody.
_deployment: {
	pod:   _pod
	count: int
	object: {
		apiVersion: "apps/v1"
		kind:       "Deployment"
		metadata: {name: pod.app, namespace: parameter.namespace, labels: pod.selected & _partOf}
		spec: {
			replicas: count
			selector: matchLabels: pod.selected
			strategy: {type: "RollingUpdate", rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
			template: pod.template & {spec: {
				priorityClassName: "system-cluster-critical"
				securityContext: {runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534}
				nodeSelector: {
					"kubernetes.io/os": "linux"
					if parameter.nodeSelector != _|_ {parameter.nodeSelector}
				}
				affinity: podAntiAffinity: preferredDuringSchedulingIgnoredDuringExecution: [{
					weight: 100
					podAffinityTerm: {topologyKey: "kubernetes.io/hostname", labelSelector: matchLabels: pod.selected}
				}]
			}}
		}
	}
}
