"""The life of each Reservation: placing it, its status, and its placeholders."""
