"""The webhook: against an empty Flask view, and through the API server against Koordinator's."""
