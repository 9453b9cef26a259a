"""The commands of app.py, a module each."""
