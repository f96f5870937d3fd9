"""Finding, reading and writing cgroups, on v1 and v2."""
