"""Sorts the lines of an output into kinds, so that a cut can say what it left out."""
