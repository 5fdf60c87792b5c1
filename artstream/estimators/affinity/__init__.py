"""Generative models of pairwise affinities."""
