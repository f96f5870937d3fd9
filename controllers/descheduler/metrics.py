"""The descheduler's Prometheus series."""

from prometheus_client import Counter, Gauge, Summary

CONFIGURED = Gauge("koord_descheduler_config_valid", "1 while it has a configuration that it can use.")
ROUNDS = Summary("koord_descheduler_planning_seconds", "Rounds that were planned.")
MOVES = Counter("koord_descheduler_moves", "Moves that rounds have planned.", ["plugin", "dry_run"])
NODES = Gauge("koord_descheduler_nodes", "What LowNodeLoad made of the nodes in the last round.", ["state"])
OPEN_JOBS = Gauge("koord_descheduler_open_jobs", "PodMigrationJobs that have not ended.", ["phase"])
ENDED_JOBS = Counter("koord_descheduler_ended_jobs", "PodMigrationJobs that it has ended.", ["phase", "reason"])
# Koordinator's. A Counter would add _total to the name.
EVICTED = Gauge("descheduler_pods_evicted", "Attempts to evict a pod.", ["result", "strategy", "namespace", "node"])
