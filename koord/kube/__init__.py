"""Talking to the API server: client, informer, work queue, Events and leader election."""
