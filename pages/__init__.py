"""The dashboard: a short file for each page, listed in app.py."""
