"""koord-descheduler: it plans moves in rounds, and carries each out as a PodMigrationJob."""
