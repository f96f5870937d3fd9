"""The cluster's settings: reading the ConfigMaps, and what they mean for one node."""
