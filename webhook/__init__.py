"""Admission: ClusterColocationProfiles applied to new pods, and the server that the API server calls."""
