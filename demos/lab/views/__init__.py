"""An experiment's findings as HTML, a module for each view."""
