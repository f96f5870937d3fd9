"""The checks that a pod has to pass on a node, one module for each concern."""
