"""Errors that a user can act on. Each message is a sentence, and nothing has changed when one is raised."""


class ArtstreamError(ValueError):
    """A request that cannot be carried out."""


class Contradiction(ArtstreamError):
    """A correction that conflicts with earlier ones. The message lists them."""


class Busy(ArtstreamError):
    """Another writer holds the state."""
