"""Learners over a fixed matrix."""
