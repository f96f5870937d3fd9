"""Koordinator's DeschedulerConfiguration."""
