"""Agglomerative clustering, k-medians and k-medoids."""
