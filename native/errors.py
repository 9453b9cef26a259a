"""The one error that native libraries are reported with."""


class NativeError(RuntimeError):
    """A library refused a call. The message is the library's own where it gave one."""
