"""Array helpers, pairwise constraints and validation."""
