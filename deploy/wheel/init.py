"""Quartet as a library: all that `engines` exports, the server and the tabs."""

from typing import TYPE_CHECKING

from demos.commands.serve import serve as serve
from engines import *  # noqa: F403
from engines import __all__ as __all__

if TYPE_CHECKING:
    from demos.embed import chat_tab, lab_tab, speech_tab, vision_tab, visitor_of  # noqa: F401
else:

    def __getattr__(name: str) -> object:
        """These are imported on demand, since Gradio takes seconds."""
        if name not in ("chat_tab", "speech_tab", "vision_tab", "lab_tab", "visitor_of"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from demos import embed

        return getattr(embed, name)
