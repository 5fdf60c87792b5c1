"""Adaptive resonance theory: Fuzzy ART and its variants."""
