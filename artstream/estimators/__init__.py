"""Clustering methods as scikit-learn estimators, with their kernels."""
