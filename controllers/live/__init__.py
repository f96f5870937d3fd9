"""Writes the status of each Cgroups object."""
