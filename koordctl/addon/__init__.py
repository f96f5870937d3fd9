"""The addon as plain manifests, without KubeVela."""
