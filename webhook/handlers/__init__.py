"""What each admission route does: gather the facts, decide, and report."""
