"""How hatchling turns this checkout into the one package `quartet`.

A checkout has three packages with common names, which must not collide with a user's own. The wheel nests them
under `quartet`, and their imports of each other are changed to match.
"""

import ast
import runpy
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

PACKAGES = ("demos", "engines", "native")
CONTENTS = ("app.py", "assets", *PACKAGES, "LICENSE", "README.md", "requirements.txt")
INIT = Path(__file__).with_name("init.py")


class Dependencies(MetadataHookInterface):
    """Takes the dependencies from requirements.txt, the one file that a Space installs from.

    This is the first step of any install, so it also refuses a system that is not supported.
    """

    def update(self, metadata: dict[str, Any]) -> None:
        runpy.run_path(str(Path(self.root, "native/systems.py")), run_name="__main__")
        listed = _requirements(Path(self.root, "requirements.txt"))
        # Its options, and the versions of Quartet that stand for refusals, are for `pip install -r` alone.
        metadata["dependencies"] = [entry for entry in listed if not entry.startswith(("-", metadata["name"]))]
        metadata["optional-dependencies"] = {"voice": _requirements(Path(self.root, "engines/voice/requirements.txt"))}


class Nesting(BuildHookInterface):
    """Lays the package out in a temporary folder, which becomes the wheel's contents."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._package = Path(tempfile.mkdtemp())
        build_data["force_include"][str(self._package)] = "quartet"
        init = self._package / "__init__.py"
        shutil.copy(INIT, init)
        if version == "editable":  # the checkout is on the path, under its own names
            init.write_text(init.read_text(encoding="utf-8") + f"\n__path__.append({self.root!r})\n", encoding="utf-8")
            return
        for name in CONTENTS:
            _copy(Path(self.root, name), self._package / name)
        for module in self._package.rglob("*.py"):
            module.write_text(nest_imports(module.read_text(encoding="utf-8")), encoding="utf-8")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._package)


def nest_imports(source: str) -> str:
    """`from engines.chat import Chat` becomes `from quartet.engines.chat import Chat`, on the same line."""
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import) and any(_is_ours(alias.name) for alias in node.names):
            raise ValueError(f"`{ast.unparse(node)}` cannot be nested. Write it as `from ... import ...`.")
        if isinstance(node, ast.ImportFrom) and not node.level and _is_ours(node.module or ""):
            row = node.lineno - 1
            lines[row] = lines[row].replace("from ", "from quartet.", 1)
    return "\n".join(lines)


def _requirements(file: Path) -> list[str]:
    entries = (line.partition("#")[0].strip() for line in file.read_text(encoding="utf-8").splitlines())
    return list(filter(None, entries))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in PACKAGES


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    else:
        shutil.copy(source, target)
