"""Importing chats: choosing them, and following the import."""
