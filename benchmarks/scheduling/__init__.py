"""Pods a second, for the stock scheduler, ours and Koordinator's."""
