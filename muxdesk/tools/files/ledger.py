"""Now in `workplace.checkpoints.ledger`."""

from muxdesk.workplace.checkpoints.ledger import FileLedger

__all__ = ["FileLedger"]
