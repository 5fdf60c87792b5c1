"""Errors that a user can act on. Each message is a sentence, and nothing has changed unless it says so."""


class ArtstreamError(ValueError):
    """A request that cannot be carried out."""


class Contradiction(ArtstreamError):
    """A correction that conflicts with earlier ones. The message lists them."""


class Busy(ArtstreamError):
    """Another writer holds the state."""


class StateMoved(ArtstreamError):
    """The state was renamed or deleted while in use. The message says where its contents are."""


class NotErased(ArtstreamError):
    """An item is forgotten, but a reader keeps its bytes on disk for now."""


class Damaged(ArtstreamError):
    """Something in the state is not as it was written. `detail` says what."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail
