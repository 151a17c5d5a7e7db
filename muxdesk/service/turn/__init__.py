"""One turn: ask the model, run its calls, and go round until it is done."""
