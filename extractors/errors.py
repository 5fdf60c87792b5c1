"""What can go wrong between pixels and vectors. Each message is one sentence for a user."""

_QUOTED_CHARACTERS = 160


class PictureError(ValueError):
    """One picture cannot be read; others are unaffected."""


class BackboneError(RuntimeError):
    """The backbone cannot be loaded or run."""


def first_line(error: BaseException) -> str:
    """The start of a library's message, to be quoted inside one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:_QUOTED_CHARACTERS].rstrip(".")
