"""Notices when the cluster is not the version that the addon was enabled for."""
