"""The page and the HTTP routes. They present what the engines compute."""
