"""A run: what is fixed for it, where it stands, and the loop that advances it."""
