"""Child chats that a model starts, and looks after as it does background commands."""
