"""Training for the share of successes where episodes vary, by patches to one network."""
