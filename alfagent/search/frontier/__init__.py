"""Frontier search: Go-Explore's cell archive (Ecoffet et al., 2021) with a constructive mutation."""
