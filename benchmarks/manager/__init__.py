"""The manager at scale: on a real API server, and on a replayed one for the sizes that that cannot hold."""
