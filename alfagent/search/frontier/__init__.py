"""Frontier search: the cell archive of Go-Explore, with a constructive mutation."""
