"""Decides what an output is, from its command and its content."""
