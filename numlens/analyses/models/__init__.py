"""The models on this machine, and the user's saved work."""
