"""Learners of one sample at a time, and their numba kernels."""
