"""A store together with its model: opening, catching up, correcting, rebuilding and checking."""
