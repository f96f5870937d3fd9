"""koordctl doctor: whether the addon will work here, and why a feature does nothing."""
