"""Carrying out what the strategies decide, and telling what came of it."""
