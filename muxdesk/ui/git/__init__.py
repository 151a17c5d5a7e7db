"""A chat's branch, commits and worktree."""
