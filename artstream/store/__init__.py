"""The state: one SQLite file. See docs/state.md."""
