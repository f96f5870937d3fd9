"""What the descheduler gains on a trace of real jobs, and how long it takes to plan."""
