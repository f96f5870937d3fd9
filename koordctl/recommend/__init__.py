"""What containers should request, from the cluster or from a file."""
