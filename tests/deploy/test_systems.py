"""An unsupported system is named before anything compiles. The tests feign one by replacing `platform`."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from native import systems
from tests.support import ROOT

LINUX = {"system": "Linux", "machine": "x86_64", "libc_ver": ("glibc", "2.31"), "python_version": "3.11.0"}
MAC = LINUX | {"system": "Darwin", "machine": "arm64", "mac_ver": ("14.0",), "version": "Darwin Kernel Version 23.0.0"}
MACOS_13 = MAC | {"mac_ver": ("13.7.1",), "version": "Darwin Kernel Version 22.6.0"}
# A system, Quartet's words for it, and what requirements.txt says to pip there.
SYSTEMS = [
    (LINUX, "^$", None),
    (LINUX | {"machine": "aarch64", "python_version": "3.14.2"}, "^$", None),
    (MAC, "^$", None),
    (MAC | {"mac_ver": ("26.1",), "version": "Darwin Kernel Version 25.1.0"}, "^$", None),
    (LINUX | {"python_version": "3.15.0a1"}, "Python 3.11 to 3.14, and .* is Python 3.15", "python.3.11.to.3.14"),
    (LINUX | {"python_version": "3.9.2"}, "is Python 3.9.2", "python.3.11.to.3.14"),
    (LINUX | {"libc_ver": ("glibc", "2.28")}, "glibc 2.31 or newer, and this Linux has glibc 2.28", None),
    (LINUX | {"libc_ver": ("", "")}, "another C library", None),
    (LINUX | {"machine": "armv7l"}, "on armv7l", "x86.64.or.arm64"),
    (MACOS_13, "macOS 14 or newer, and this is macOS 13.7.1", "macos.14"),
    (MAC | {"machine": "x86_64"}, "Intel Mac", "apple.silicon"),
    (LINUX | {"system": "Windows", "machine": "AMD64"}, "this is Windows. Run it in WSL", "linux.or.macos.or.wsl"),
]


@pytest.mark.parametrize(("system", "words", "for_pip"), SYSTEMS)
def test_the_cause_is_named(monkeypatch, system, words, for_pip):
    for name, answer in system.items():
        monkeypatch.setattr(systems.platform, name, lambda answer=answer: answer)
    assert re.search(words, systems.refusal())
    monkeypatch.setenv("QUARTET_ANY_SYSTEM", "1")
    assert not systems.refusal()

    markers = {
        "python_version": system["python_version"].rpartition(".")[0],
        "sys_platform": system["system"].lower(),
        "platform_machine": system["machine"],
        "platform_version": system.get("version", "#1 SMP"),
    }
    lines = map(Requirement, re.findall(r"(?m)^quartet.*", (ROOT / "requirements.txt").read_text()))
    refused = [str(line.specifier) for line in lines if line.marker.evaluate(markers)]
    assert refused == ([f"==0+needs.{for_pip}"] if for_pip else [])


def test_the_metadata_names_the_same_pythons():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    supported = [f"3.{minor}" for minor in range(systems.OLDEST_PYTHON[1], systems.NEWEST_PYTHON[1] + 1)]
    assert list(SpecifierSet(project["requires-python"]).filter(f"3.{minor}" for minor in range(30))) == supported
    assert re.findall(r"3\.\d+", " ".join(project["classifiers"])) == supported


@pytest.mark.parametrize(
    "command",
    [["make", "run", f"PYTHON={sys.executable}"], [sys.executable, "-S", ROOT / "app.py"]],
    ids=["make", "app"],
)
def test_make_and_an_import_stop_before_anything_else(tmp_path, command):
    """`-S` hides every installed package, as a failed install would."""
    (tmp_path / "native").mkdir()
    for file in ("Makefile", "requirements.txt", "native/systems.py"):
        shutil.copy(ROOT / file, tmp_path / file)
    (tmp_path / "platform.py").write_text(
        "system = machine = lambda: 'Windows'\npython_version = lambda: '3.11.0'\n"
        "python_implementation = lambda: 'CPython'"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode
    assert "Run it in WSL" in result.stderr
    assert not (tmp_path / ".venv").exists()
