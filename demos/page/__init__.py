"""The page around the tabs: its heading, its colours and its login form."""

from demos.page.layout import build_page
from demos.page.masthead import login_message
from demos.page.theme import theme_options

__all__ = ["build_page", "login_message", "theme_options"]
