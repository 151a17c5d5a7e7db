"""Where a chat works: its project, its checkout, and what they tell the model."""
