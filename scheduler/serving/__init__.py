"""Answering the scheduler."""
