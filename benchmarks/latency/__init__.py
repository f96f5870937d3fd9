"""A service's latency beside batch work, under each way of protecting it."""
