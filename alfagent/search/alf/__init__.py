"""ALF as published by Krauss, Merten, Bockholt and Drechsler (2021), and nothing else."""
