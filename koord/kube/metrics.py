"""Metrics of the shared machinery, which every component exports."""

from prometheus_client import Counter, Gauge

API_REQUESTS = Counter("koord_api_requests", "Requests to the API server, less watches.", ["method", "outcome"])
UNREADABLE_OBJECTS = Counter("koord_unreadable_objects", "Objects skipped as undecodable.", ["kind"])
WATCH_FAILURES = Counter("koord_watch_failures", "Lists and watches that failed.", ["kind"])
QUEUE_DEPTH = Gauge("koord_queue_depth", "Keys waiting for a worker.", ["controller"])
RECONCILES = Counter("koord_reconciles", "Finished reconciles.", ["controller", "outcome"])
LEADER = Gauge("koord_leader", "1 while this replica holds the Lease.", ["lease"])
EVENTS_DROPPED = Counter("koord_events_dropped", "Events that could not be written.")
