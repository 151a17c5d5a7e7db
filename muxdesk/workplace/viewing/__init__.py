"""Reading any file for the viewer, and deciding what of it may go to a model."""
