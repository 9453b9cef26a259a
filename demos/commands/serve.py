"""`serve`: the page and the API, until a signal ends them."""

import signal
import threading

from engines import Quartet, Settings


def serve(settings: Settings) -> None:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with Quartet(settings) as quartet:
        from demos.server.launch import serving  # Gradio takes seconds to import, and the models load meanwhile

        with serving(quartet):
            stopping.wait()
