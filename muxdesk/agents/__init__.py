"""Other programs that run a chat's turns, such as Claude Code, over the Agent Client Protocol."""
