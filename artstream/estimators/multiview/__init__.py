"""Clustering of several views of the same items."""
