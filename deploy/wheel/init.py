"""Quartet as a library: all that `engines` exports, the server and the tabs."""

from typing import TYPE_CHECKING

from demos.commands.serve import serve as serve
from engines import *  # noqa: F403
from engines import __all__ as __all__

if TYPE_CHECKING:
    from demos.embed import chat_tab, lab_tab, speech_tab, vision_tab  # noqa: F401
    from demos.web.visitors import visitor_of  # noqa: F401
else:

    def __getattr__(name: str) -> object:
        """These are imported on demand, since Gradio takes seconds."""
        if name == "visitor_of":
            from demos.web import visitors as module
        elif name in ("chat_tab", "speech_tab", "vision_tab", "lab_tab"):
            from demos import embed as module
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(module, name)
