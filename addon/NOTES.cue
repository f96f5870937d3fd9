notes: """
	Nothing is lent or changed until you ask for it.

	Let nodes lend what is idle:
	  kubectl -n \(parameter.namespace) create configmap \(parameter.configMapName) --from-literal='colocation-config={"enable":true}'

	Then have them take CPUs back when services wait, and evict batch pods when memory is 80% used:
	  kubectl -n \(parameter.namespace) patch configmap \(parameter.configMapName) -p '{"data":{"resource-threshold-config":"{\\"clusterStrategy\\":{\\"enable\\":true,\\"cpuSuppressPolicy\\":\\"adaptive\\",\\"memoryEvictThresholdPercent\\":80}}"}}'

	Turn labelled pods into batch pods with a profile:
	  vela show koordinator-colocation-profile
	"""
