"""The plugins, each of which says which pods should move, and why."""
