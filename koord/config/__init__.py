"""The keys of the settings ConfigMap: what they may hold, and what they mean for one node."""
