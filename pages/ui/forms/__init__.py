"""The widgets of the Edit page."""
