"""What every daemon needs: flags, logs, metrics, health checks and a clean shutdown."""
