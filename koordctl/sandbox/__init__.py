"""A real, throw-away Kubernetes with the addon in it.

Three processes share the work. `session` is koordctl itself: it fetches programs and runs the user's command.
`keeper` makes what the cluster needs on the host, and removes it afterwards. `cluster` starts Kubernetes.
The session holds one end of a pipe, the lifeline; when that closes, for whatever reason, the rest ends.
"""
