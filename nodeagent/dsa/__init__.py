"""Intel's Data Streaming Accelerator: its devices, and work queues for pods."""
