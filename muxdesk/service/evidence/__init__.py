"""What the experiments did in stored chats, and what they would have done with other values."""
