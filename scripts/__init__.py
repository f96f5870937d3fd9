"""What developers run: the demo, and the generators."""
