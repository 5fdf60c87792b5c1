"""What can go wrong between pixels and vectors. Each message is one sentence for a user."""


class PictureError(ValueError):
    """One picture cannot be read; others are unaffected."""


class BackboneError(RuntimeError):
    """The backbone cannot be loaded or run."""
