parameter: close({
	// +usage=Namespace of the components and of their ConfigMap
	namespace: *"koordinator-system" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
	// +usage=Image of the webhook, the manager and the agent. Empty means localhost/koordinator:VERSION, which `make image` builds
	image: *"" | string
	// +usage=Pull policy of every image
	imagePullPolicy: *"IfNotPresent" | "Always" | "Never"
	// +usage=Kubernetes version of the cluster, such as 1.34.3. It picks the scheduler's image
	kubernetesVersion: *"1.34.3" | =~"^v?1\\.[0-9]+(\\.[0-9]+.*)?$"
	// +usage=Labels of the nodes that may run the webhook, the manager and the scheduler
	nodeSelector?: {[string]: string}
	// +usage=The admission webhook
	webhook: close({
		// +usage=Number of replicas; all of them serve
		replicas: *2 | int & >=0
		// +usage=What happens to new pods while no replica answers: Ignore admits them unchanged, Fail refuses them
		failurePolicy: *"Ignore" | "Fail"
	})
	// +usage=The controllers
	manager: close({
		// +usage=Number of replicas; one of them leads
		replicas: *2 | int & >=0
	})
	// +usage=The stock kube-scheduler, run as koord-scheduler
	scheduler: close({
		// +usage=Number of replicas; one of them leads
		replicas: *2 | int & >=0
		// +usage=Image with kube-scheduler on its PATH. Empty means the official one for kubernetesVersion
		image: *"" | string
	})
})
