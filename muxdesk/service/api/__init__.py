"""What the window and the CLI call. `Service` holds one object of each module."""
