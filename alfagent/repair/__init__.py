"""Repair, our addition: frontier search where every episode is different."""
