"""Reading and searching logs of any size."""
