"""Git worktrees that muxdesk makes for chats. All of it blocks."""
