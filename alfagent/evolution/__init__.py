"""Breeding, speciation and selection. Nothing here knows of environments, pools or files."""
