"""Putting the page and the routes on a port, behind one guard."""
