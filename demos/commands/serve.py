"""`serve`: the page and the API, until a signal ends them. It is both the command and a function for programs."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from engines import Quartet


def serve(quartet: Quartet, tabs: Mapping[str, Callable[[Quartet], object]] | None = None) -> None:
    """Serve the page and the API as `quartet.settings` say, and return after Ctrl-C or SIGTERM.

    `tabs` gives each tab's label, and a function that adds its Gradio components. The default is the settings' tabs.
    """
    with _stop_signals() as stopping:
        gc.disable()  # nearly all that an import makes is kept, so collecting during it only slows the start
        from demos.server.launch import serving  # Gradio takes seconds to import, and the models load meanwhile

        gc.freeze()
        gc.enable()

        with serving(quartet, tabs):
            stopping.wait()


@contextmanager
def _stop_signals() -> Iterator[threading.Event]:
    """Only the main thread hears signals. On any other, the server lasts as long as the program."""
    stopping = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: stopping.set()) for number in numbers}
    try:
        yield stopping
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
