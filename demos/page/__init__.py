"""The page around the tabs: its heading, its colours and its login form."""

from demos.page.layout import QuartetPage, TabBuilders, add_tab, build_page
from demos.page.masthead import login_message
from demos.page.preview import LinkPreview
from demos.page.theme import theme_options

__all__ = ["LinkPreview", "QuartetPage", "TabBuilders", "add_tab", "build_page", "login_message", "theme_options"]
