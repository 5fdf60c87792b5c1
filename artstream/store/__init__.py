"""The state file: SQL tables and their migrations. It knows nothing of the model."""
