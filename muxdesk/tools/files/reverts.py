"""Now in `workplace.review.summary`."""

from muxdesk.workplace.review.summary import ChangedFile, ChangedTurn, FileHistory

__all__ = ["ChangedFile", "ChangedTurn", "FileHistory"]
