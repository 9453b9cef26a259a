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


class WrongWidth(BadInput):
    """Rows or a vector are not of the model's width. `widths` are those that they could be read as."""

    def __init__(self, message: str, *widths: int) -> None:
        super().__init__(message)
        self.widths = widths


class BadArgument(BadInput):
    """One argument is at fault. `argument` is its name, so that a form can show the error beside its field."""

    def __init__(self, message: str, argument: str = "") -> None:
        super().__init__(message)
        self.argument = argument


class Busy(QuartetError):
    """The same request would be served later."""


class Unavailable(QuartetError):
    """The model cannot answer: it failed to load, or its worker stopped."""

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds until it is tried again, where that is known
