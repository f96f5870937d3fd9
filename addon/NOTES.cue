notes: """
	Nothing is lent or changed until you ask for it.

	Let nodes lend what is idle:
	  kubectl -n \(parameter.namespace) create configmap \(parameter.configMapName) --from-literal='colocation-config={"enable":true}'

	Turn labelled pods into batch pods with a profile:
	  vela show koordinator-colocation-profile
	"""
