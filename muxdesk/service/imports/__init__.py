"""Chats from other programs: a reader for each, one form between them, and one writer."""
