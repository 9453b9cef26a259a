"""The systems that Quartet supports: those for which its requirements have wheels. Importing this refuses any other.

`make` and the wheel's build run it as a script, before anything is installed. So it uses the standard library alone,
and no syntax that Python 3.6 lacks. requirements.txt and pyproject.toml repeat its limits for pip.
"""

import os
import platform
import sys

OLDEST_PYTHON = (3, 11)
NEWEST_PYTHON = (3, 14)  # onnxruntime
OLDEST_GLIBC = (2, 31)  # llguidance
OLDEST_MACOS = (14,)  # av
OVERRIDE = "QUARTET_ANY_SYSTEM"  # for those who build the missing wheels themselves


def refusal() -> str:
    """Why Quartet does not run here. Empty if it does."""
    needs = [] if os.environ.get(OVERRIDE) else [_system_need(), _python_need()]
    return " ".join(f"Quartet needs {need}." for need in needs if need)


def _system_need() -> str:
    system, machine = platform.system(), platform.machine()
    if system == "Windows":
        return "Linux or macOS, and this is Windows. Run it in WSL"
    if system == "Darwin":
        release = platform.mac_ver()[0]
        if machine != "arm64":
            return "a Mac with Apple silicon and a Python built for it, and this Python is for an Intel Mac"
        if _numbers(release) < OLDEST_MACOS:
            return f"macOS {_dotted(OLDEST_MACOS)} or newer, and this is macOS {release}"
        return ""
    if system != "Linux":
        return f"Linux or macOS, and this is {system}"
    if machine not in ("x86_64", "aarch64") or sys.maxsize < 2**32:
        return f"a 64-bit Python on x86-64 or Arm, and this one is {sys.maxsize.bit_length() + 1}-bit, on {machine}"
    library, release = platform.libc_ver()
    if library != "glibc" or _numbers(release) < OLDEST_GLIBC:
        found = f"glibc {release}" if library == "glibc" else "another C library"
        return f"glibc {_dotted(OLDEST_GLIBC)} or newer, and this Linux has {found}. Use its Docker image"
    return ""


def _python_need() -> str:
    implementation, release = platform.python_implementation(), platform.python_version()
    if not OLDEST_PYTHON <= _numbers(release) <= NEWEST_PYTHON:
        return f"Python {_dotted(OLDEST_PYTHON)} to {_dotted(NEWEST_PYTHON)}, and {sys.executable} is Python {release}"
    if implementation != "CPython":
        return f"CPython, and {sys.executable} is {implementation}"
    if "t" in getattr(sys, "abiflags", ""):
        return f"the usual build of Python, and {sys.executable} is free-threaded"
    return ""


def _numbers(release: str) -> "tuple[int, ...]":
    return tuple(map(int, release.split(".")[:2]))


def _dotted(numbers: "tuple[int, ...]") -> str:
    return ".".join(map(str, numbers))


if refusal():
    raise (SystemExit if __name__ == "__main__" else ImportError)(refusal())
