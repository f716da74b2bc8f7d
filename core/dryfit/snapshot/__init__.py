"""Reading a live cluster through the user's own kubectl."""
