"""Errors meant for users. Their messages name the cause and hold no path of the host."""


class QuartetError(Exception):
    """Base of every error whose message may be shown to a visitor."""


class BadInput(QuartetError):
    """The request cannot be served as it stands."""


class TooLarge(BadInput):
    """The request is past a stated limit."""


class ContextOverflow(BadInput):
    """The prompt does not fit the model's context."""


class UnknownModel(BadInput):
    """No configured model has that name."""


class Busy(QuartetError):
    """The same request would be served later."""


class Unavailable(QuartetError):
    """The model cannot answer: it failed to load, or its worker stopped."""
