"""What the manager keeps of pods, nodes and reports: just enough for 150,000 pods to fit, and worked out once."""
