"""Reading changes: the diff view, its file list and comments, and the preview of an undo."""
