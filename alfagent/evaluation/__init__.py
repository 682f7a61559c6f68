"""Episodes, the pool that runs them, and the scoring of individuals."""
