"""Variational autoencoders with a mixture prior."""
