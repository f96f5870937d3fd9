"""What profiles do to a pod, and which pods are valid. The webhook, the manager and koordctl all decide with it."""
