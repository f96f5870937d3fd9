parameter: close({
	// +usage=Namespace of the components and of their ConfigMap
	namespace: *"koordinator-system" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
	// +usage=Clusters to install in. The default is the control plane's own
	clusters?: [...string]
	// +usage=Image of the webhook, the manager, the extender, the descheduler and the agent. Empty means localhost/koordinator:VERSION, which `make image` builds
	image: *"" | string
	// +usage=Pull policy of every image
	imagePullPolicy: *"IfNotPresent" | "Always" | "Never"
	// +usage=Names of Secrets in the namespace to pull images with
	imagePullSecrets?: [...string]
	// +usage=Kubernetes version of the cluster, such as 1.34.3. It picks the scheduler's image and the objects that depend on the version
	kubernetesVersion: *"1.34.3" | =~"^v?1[.](2[5-9]|[3-9][0-9])([.][0-9]+([-+].*)?)?$"
	// +usage=Labels of the nodes that may run the webhook, the manager, the scheduler and the descheduler
	nodeSelector?: {[string]: string | bool | int}
	// +usage=Feature gates, as A=true,B=false. On the command line, put a backslash before each comma
	featureGates: *"" | =~"^( *(Accelerators|AllAlpha|AllBeta|BECPUEvict|BECPUManager|BECPUSuppress|BEMemoryEvict|BatchResource|BlkIOReconcile|CPUAllocatableEvict|CPUBurst|CPUEvict|CPUSetAllocator|CgroupReconcile|ColocationProfileController|ColocationProfileSkipMutatingResources|ColocationProfileSkipValidatingPriority|ConfigMapValidatingWebhook|CoreSched|DisableExtendedResourceSpec|GroupIdentity|MemoryAllocatableEvict|MemoryEvict|NodeMutatingWebhook|NodeTopologyReport|NodeValidatingWebhook|PSICollector|PodValidatingWebhook|RdtResctrl|Resctrl|ResctrlCollector|ReservationMutatingWebhook|SystemConfig)=(true|false) *(,|$))*$"
	// +usage=Name of the ConfigMap, which you create, that holds colocation-config
	configMapName: *"slo-controller-config" | =~"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$"
	// +usage=Namespaces whose Applications may create profiles, Reservations and PodMigrationJobs. If it is not set, all may
	applicationNamespaces?: [...=~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"]
	// +usage=Let Cgroups objects and the annotation koordinator.sh/cgroups change running pods' limits. They can lift a pod above its quota
	liveChanges: *false | bool
	// +usage=How long a silent leader keeps its Lease, from 15 to 600. Raise it where a slow API server makes leaders restart
	leaseSeconds: *15 | int
	// +usage=Make disabling the addon also delete the namespace, the ConfigMap, the PriorityClasses, and the CRDs with all their objects
	purge: *false | bool

	// +usage=The admission webhook
	webhook: close({
		// +usage=Whether to install it. Without it profiles do nothing
		enabled: *true | bool
		// +usage=Number of replicas; all of them serve
		replicas: *2 | int
		// +usage=What happens to new pods while no replica answers: Ignore admits them unchanged, Fail refuses them
		failurePolicy: *"Ignore" | "Fail"
		// +usage=Refuse settings in which an entry for some nodes has no name of its own
		requireEntryNames: *false | bool
		// +usage=Its image, if not the common one
		image: *"" | string
		// +usage=Requests and limits, laid over the defaults. A request replaces the default limit too
		resources?: #Resources
		// +usage=Taints that it tolerates
		tolerations?: [...#Toleration]
	})

	// +usage=The controllers
	manager: close({
		// +usage=Whether to install it. Without it nodes lend nothing
		enabled: *true | bool
		// +usage=Number of replicas; one of them leads
		replicas: *2 | int
		// +usage=Apply every profile to pending pods, and not only those labelled for it. It needs the gate ColocationProfileController
		manageAllProfiles: *false | bool
		// +usage=Its image, if not the common one
		image: *"" | string
		// +usage=Requests and limits, laid over the defaults. A request replaces the default limit too
		resources?: #Resources
		// +usage=Taints that it tolerates
		tolerations?: [...#Toleration]
	})

	// +usage=The node agent, koordlet
	agent: close({
		// +usage=Whether to install it. A serverless cluster cannot run it
		enabled: *true | bool
		// +usage=Its image, if not the common one
		image: *"" | string
		// +usage=Requests and limits, laid over the defaults. A request replaces the default limit too
		resources?: #Resources
		// +usage=Taints that it tolerates. The default is all
		tolerations?: [...#Toleration]
		// +usage=How long it watches a service before the share that it never uses is lent as mid resources, such as 24h or 90m
		predictionColdStart: *"24h" | =~"^[1-9][0-9]{0,4}[smh]$"
		// +usage=Measure, report and say what it would do, but change no cgroup and evict no pod. Batch pods then run unlimited
		observeOnly: *false | bool
		// +usage=Let it see the node's processes. Core scheduling, resctrl and disk limits by volume need that, and so does the adaptive policy on cgroup v1
		hostPID: *true | bool
		// +usage=Let it write the node's kernel settings. system-config needs that, and so does group identity on some vendors' kernels
		hostSysctls: *false | bool
		// +usage=Let it write /sys/fs/resctrl, to divide the L3 cache and memory bandwidth
		resctrl: *false | bool
		// +usage=Let it move pinned containers' memory to their own NUMA nodes. For that it may inspect any process, and has no seccomp profile
		memoryLocality: *false | bool
		// +usage=The user work queues, from 0 to 16, that it sets up on each idle Intel DSA device and offers to pods. With 0 it only reports the devices
		dsaQueues: *0 | int
		// +usage=Leave the CPU limit in force on pods that have CPUs of their own
		keepPinnedQuota: *false | bool
		// +usage=The kubelet's folder, such as /var/lib/kubelet, from which it then reads the CPU policy. Without it the policy is inferred from cgroups
		kubeletDir: *"" | =~"^/."
		// +usage=The RuntimeClass that shows it NVIDIA's driver, where that runtime is not the default. It must exist on every node that the agent runs on
		runtimeClassName: *"" | string
		// +usage=On AMD, the bandwidth that mbaPercent is a share of, in eighths of a GB/s, from 1 to 2048
		amdFullBandwidth: *160 | int
		// +usage=The share of time, from 1 to 60 percent, that a service may wait for CPU before the adaptive policy acts
		adaptiveWaitPercent: *10 | int
		// +usage=The CFS period of batch pods under the adaptive policy or cpu.idle, from 100 to 1000
		batchPeriodMilliseconds: *1000 | int
		// +usage=The longest grace period for a pod that is evicted to free memory
		memoryEvictGraceSeconds: *5 | int
		// +usage=When memory is short and evictions are refused, kill the victims' processes. This bypasses disruption budgets
		killWhenRefused: *false | bool
		// +usage=The most that a pod's annotations may ask for, beyond what its node's settings give it
		annotationCaps: close({
			// +usage=From 0, for no kernel burst, to 10000
			cpuBurstPercent: *10000 | int
			// +usage=At least 100, which allows no quota above the limit
			cfsQuotaBurstPercent: *1000 | int
			// +usage=With -1, any
			cfsQuotaBurstPeriodSeconds: *-1 | int
			// +usage=From -1 to 2
			groupIdentity: *2 | int
			// +usage=The share of its request, from 0 to 100 percent, that a service may have protected from reclaim
			memoryProtectionPercent: *100 | int
			// +usage=The lowest disk rate that a pod may hold itself to, as a trickle can stall a shared filesystem
			leastDiskBytesPerSecond: *65536 | int
			// +usage=Whether a pod may exempt itself from evictors with koordinator.sh/eviction-policy
			evictionPolicy: *true | bool
		})
		// +usage=Labels of the nodes that it runs on. The default is every Linux node
		nodeSelector?: {[string]: string | bool | int}
	})

	// +usage=The stock kube-scheduler, run as koord-scheduler
	scheduler: close({
		// +usage=Whether to install it. Without it pods that name koord-scheduler stay Pending
		enabled: *true | bool
		// +usage=Number of replicas; one of them leads
		replicas: *2 | int
		// +usage=Have the webhook send it the pods that name no scheduler and need one of its features
		routePods: *true | bool
		// +usage=The share of the nodes that it considers for each pod. Below 100, or with 0 for the stock share, it may miss the only usable one
		percentageOfNodesToScore: *100 | int
		// +usage=Let a Reservation keep other schedulers out with a placeholder pod. It needs Kubernetes 1.30
		placeholders: *false | bool
		// +usage=Koordinator's LoadAwareSchedulingArgs
		loadAware?: #LoadAware
		// +usage=Koordinator's ReservationArgs
		reservations?: close({
			// +usage=Let a Reservation preempt pods of a lower priority than its template's
			enablePreemption?: bool
			// +usage=How long one that has ended is kept. The default is 86400
			gcDurationSeconds?: int & >=1 & <=2147483647
		})
		// +usage=Koordinator's NodeNUMAResourceArgs
		numa?: close({
			// +usage=For a pinned pod that names no policy. The default is FullPCPUs
			defaultCPUBindPolicy?: "FullPCPUs" | "SpreadByPCPUs"
			// +usage=Between nodes
			scoringStrategy?: #Scoring
			// +usage=Between the NUMA nodes of one node
			numaScoringStrategy?: #Scoring
		})
		// +usage=Koordinator's DeviceShareArgs
		devices?: close({
			// +usage=Between nodes, and between the cards of one
			scoringStrategy?: #Scoring
			// +usage=Let a pod under a NUMA policy have cards from any NUMA node
			disableDeviceNUMATopologyAlignment?: bool
		})
		// +usage=Image with kube-scheduler on its PATH. Empty means the official one for kubernetesVersion
		image: *"" | string
		// +usage=Requests and limits, laid over the defaults. A request replaces the default limit too
		resources?: #Resources
		// +usage=Taints that it tolerates
		tolerations?: [...#Toleration]
	})

	// +usage=The container beside each scheduler that knows of load and Reservations
	extender: close({
		// +usage=Its image, if not the common one
		image: *"" | string
		// +usage=Requests and limits, laid over the defaults. A request replaces the default limit too
		resources?: #Resources
	})

	// +usage=The descheduler, which moves pods off hot nodes and carries out PodMigrationJobs
	descheduler: close({
		// +usage=Whether to install it. It evicts nothing until you create the ConfigMap koord-descheduler-config
		enabled: *false | bool
		// +usage=Number of replicas; one of them leads
		replicas: *1 | int
		// +usage=Honour the eviction policy Delete, which bypasses disruption budgets. Any pod's author can then ask for it
		allowDelete: *false | bool
		// +usage=Its image, if not the common one
		image: *"" | string
		// +usage=Requests and limits, laid over the defaults. A request replaces the default limit too
		resources?: #Resources
		// +usage=Taints that it tolerates
		tolerations?: [...#Toleration]
	})

	// +usage=Advice on what containers should request. It runs in the manager, once a RecommendationProfile or a Recommendation asks for it
	recommender: close({
		// +usage=Whether to have it. Without it agents do not measure single containers, and its advice and history are deleted
		enabled: *true | bool
		// +usage=How use becomes advice: ours, or ACK's percentiles
		policy: *"balanced" | "ack"
		// +usage=The least that it advises. The default is 25m and 262144k
		floors?: #Amounts
		// +usage=A Prometheus server that scrapes cAdvisor, such as http://prometheus.monitoring:9090. Each workload's last 14 days are fetched from it
		prometheusURL: *"" | =~"^https?://[^/@?# ]+(/[^?# ]*)?$"
		// +usage=Labels that pick this cluster's series, in a server for several
		prometheusLabels?: {[string]: string | bool | int}
		// +usage=A Secret in the namespace with that server's token, or username and password, and its ca.crt
		prometheusSecret: *"" | =~"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$"
	})

	// +usage=A ServiceMonitor for the Prometheus Operator
	serviceMonitor: close({
		// +usage=Whether to create it. Its CRD must be installed
		enabled: *false | bool
		// +usage=Labels by which your Prometheus selects it
		labels?: {[string]: string | bool | int}
	})

	// +usage=A Grafana dashboard, in a ConfigMap for Grafana's sidecar
	dashboard: close({
		// +usage=Whether to create it
		enabled: *false | bool
		// +usage=Labels by which the sidecar selects it, laid over the default of grafana_dashboard=1
		labels?: {[string]: string | bool | int}
		// +usage=A namespace that the sidecar watches. It must exist. Empty means the addon's
		namespace: *"" | =~"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
	})

	// +usage=Alert rules, in a PrometheusRule for the Prometheus Operator
	alerts: close({
		// +usage=Whether to create it. Its CRD must be installed
		enabled: *false | bool
		// +usage=Labels by which your Prometheus selects it
		labels?: {[string]: string | bool | int}
	})
})

#Scoring: {
	// +usage=Whether the emptiest place wins, which is the default, or the fullest
	type?: "LeastAllocated" | "MostAllocated"
	// +usage=The resources that count, with their weights
	resources?: [...{name: string, weight?: int & >=0 & <=100}]
}

#LoadAware: {
	// +usage=The use above which a node takes no pod. It replaces the default of cpu 65 and memory 95 whole, and 0 is no limit
	usageThresholds?: #Percents
	// +usage=The same for prod pods, against the use of prod pods alone
	prodUsageThresholds?: #Percents
	// +usage=Count the system's use with that of prod pods
	prodUsageIncludeSys?: bool
	// +usage=Rank nodes for a prod pod by the use of prod pods alone
	scoreAccordingProdUsage?: bool
	// +usage=Go by a statistic over a longer time, and not by the latest mean
	aggregated?: {
		// +usage=The thresholds for that statistic
		usageThresholds?: #Percents
		// +usage=The statistic to filter by
		usageAggregationType?: "avg" | "p50" | "p90" | "p95" | "p99"
		// +usage=Its window, such as 10m. The default is the longest that is reported
		usageAggregatedDuration?: =~"^([0-9]{1,6}[smh])+$"
		// +usage=The statistic to rank by
		scoreAggregationType?: "avg" | "p50" | "p90" | "p95" | "p99"
		// +usage=Its window
		scoreAggregatedDuration?: =~"^([0-9]{1,6}[smh])+$"
	}
	// +usage=How much each resource counts in the rank. The default is 1 each
	resourceWeights?: #Percents
	// +usage=How much the fuller of the two counts beside them
	dominantResourceWeight?: int & >=0 & <=100
	// +usage=The share of its limit, or else its request, that a new pod is taken to use
	estimatedScalingFactors?: {
		// +usage=The default is 85
		cpu?: int & >=1 & <=100
		// +usage=The default is 70
		memory?: int & >=1 & <=100
	}
	// +usage=The age at which a report has expired. The default is 180
	nodeMetricExpirationSeconds?: int & >=1 & <=2147483647
	// +usage=Whether to notice that. The default is true, if the agent is enabled
	filterExpiredNodeMetrics?: bool
	// +usage=Let a node whose report has expired take any pod, in place of none
	enableScheduleWhenNodeMetricsExpired?: bool
	// +usage=For how long after it is placed a pod counts by at least its estimate
	estimatedSecondsAfterPodScheduled?: int & >=0 & <=2147483647
	// +usage=The same, from when its init containers have ended
	estimatedSecondsAfterInitialized?: int & >=0 & <=2147483647
	// +usage=Let a pod's annotations set its own factors and times
	allowCustomizeEstimation?: bool
	// +usage=There is only this one
	estimator?: "defaultEstimator"
}

#Percents: {
	// +usage=From 0 to 100
	cpu?: int & >=0 & <=100
	// +usage=From 0 to 100
	memory?: int & >=0 & <=100
}

#Resources: {
	// +usage=What it is guaranteed
	requests?: #Amounts
	// +usage=What it may use at most
	limits?: #Amounts
}

#Amounts: {
	// +usage=Cores, such as 200m or 1
	cpu?: =~"^[0-9]+([.][0-9]+)?m?$" | number
	// +usage=Bytes, such as 256Mi
	memory?: =~"^[0-9]+([.][0-9]+)?([KMGT]i|[kMGT])?$" | int
}

#Toleration: {
	// +usage=The taint's key. Empty, with Exists, means every taint
	key?: string
	// +usage=Whether the taint's value must be equal, or may be any
	operator?: "Equal" | "Exists"
	// +usage=The taint's value
	value?: string | bool | int
	// +usage=The taint's effect. The default is any
	effect?: "NoSchedule" | "PreferNoSchedule" | "NoExecute"
	// +usage=How long to stay after a NoExecute taint appears
	tolerationSeconds?: int
}
