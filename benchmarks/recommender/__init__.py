"""The recommender: how good its advice is, and what it costs."""
