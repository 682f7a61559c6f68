"""From the user's argument to an environment, and what that environment offers."""
