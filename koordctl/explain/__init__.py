"""Why the components decide as they do, from the very functions that they run."""
