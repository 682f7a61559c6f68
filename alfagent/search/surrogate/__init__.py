"""The meta-model: a surrogate that decides tournaments (Ziegler and Banzhaf, 2003)."""
