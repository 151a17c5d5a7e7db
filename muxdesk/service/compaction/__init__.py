"""Making room in the model's context."""
