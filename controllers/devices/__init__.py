"""Puts the sum of each Device on its node, so that the stock scheduler checks the totals."""
