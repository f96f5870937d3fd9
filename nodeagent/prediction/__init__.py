"""Predicting the peak of what services use, and so what they will never need of their requests."""
