"""Issuing and rotating the webhook's certificates. Keys live in a Secret, never in this folder."""
