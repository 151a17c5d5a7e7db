"""Dialogs that commands open, and that act on the whole window."""
