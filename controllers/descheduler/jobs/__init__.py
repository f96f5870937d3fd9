"""PodMigrationJobs: which may start, and the steps of those that have."""
