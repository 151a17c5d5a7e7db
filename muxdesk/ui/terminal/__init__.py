"""Terminals, below the chat. The emulator is in the service, and these only draw its rows."""
