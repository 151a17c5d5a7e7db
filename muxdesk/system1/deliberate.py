"""The former path of `kinds.purposes`."""

from muxdesk.system1.kinds.purposes import purposes

__all__ = ["purposes"]
