"""The process that decodes files: it reads a pickled task, runs it, and writes back the result or the error.

Its arguments are the limits `decoding_mb` and `decoding_seconds`. It exits when its standard input closes.
"""

import logging
import os
import pickle
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from engines.types.errors import QuartetError, TooLarge, Unavailable
from engines.types.limits import MEGABYTE

log = logging.getLogger("quartet.media")

# What the system counts beside a task's own data: the libraries, and their threads' stacks, mostly never touched.
OVERHEAD_MB = 600


def main(megabytes: int, seconds: int) -> None:
    ceiling = (megabytes + OVERHEAD_MB) * MEGABYTE
    with suppress(ValueError):  # the system has a lower limit, or none of this kind
        resource.setrlimit(resource.RLIMIT_DATA, (ceiling, ceiling))
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not reach the pipe
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), results:  # the server has gone
        while True:
            pickle.dump(_outcome(pickle.load(sys.stdin.buffer), megabytes, seconds), results, pickle.HIGHEST_PROTOCOL)
            results.flush()


def _outcome(task: Callable[[], object], megabytes: int, seconds: int) -> object:
    signal.alarm(seconds)  # it ends the process, since nothing else interrupts native code
    try:
        return task()
    except QuartetError as error:
        return error.with_traceback(None)
    except MemoryError:
        return TooLarge(f"Decoding takes too much memory; the limit (decoding_mb) is {megabytes:,}.")
    except Exception:
        log.exception("Decoding failed")
        return Unavailable("The file could not be decoded. The server's log has the details.")
    finally:
        signal.alarm(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
