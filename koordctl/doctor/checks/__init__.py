"""Pure functions from the facts to findings. A fact that could not be read raises, and ends only that check."""
