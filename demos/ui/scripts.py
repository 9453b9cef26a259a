"""A block's script and the modules that it imports, joined into the one text that Gradio runs.

The text travels with the page, so it needs no route of its own, and no cache can mix two releases.
Two forms are understood: `import { a, b } from "./path.js";`, and `export` before a named declaration.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function\*?|function\*?|class|const) (\w+))", re.MULTILINE)


def bundle(entry: Path) -> str:
    """Each module keeps a scope of its own, and runs once, before the first one that imports it."""
    modules: dict[Path, tuple[str, str]] = {}  # by file: its variable, and its definition

    def link(path: Path) -> str:
        def binding(match: re.Match[str]) -> str:
            return f"const {match[1]} = {define((path.parent / match[2]).resolve())};"

        return _IMPORT.sub(binding, path.read_text(encoding="utf-8"))

    def define(path: Path) -> str:
        if path not in modules:
            source = link(path)
            exports = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            variable = f"module{len(modules)}"
            modules[path] = (variable, f"const {variable} = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();")
        return modules[path][0]

    main = f"{{\n{link(entry)}\n}}"  # a block, so that its names may hide those that Gradio provides
    return "\n".join(['"use strict";', *(definition for _, definition in modules.values()), main])
