"""What the webhook cannot do for profiles: reach pods that already exist, and notice those that it missed."""
