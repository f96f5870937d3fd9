"""Failures that the user can act on."""


class UserError(Exception):
    """Bad input, a missing program or no cluster. It is shown as one line, and the exit code is 2."""
