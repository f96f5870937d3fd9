"""Tells the webhook, in an annotation on each node, by how much to amplify it."""
