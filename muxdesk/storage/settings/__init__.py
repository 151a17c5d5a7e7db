"""Reading and saving the settings, which `protocol/settings/` declares."""

# Programs import it from here, as docs/python.md says.
from muxdesk.protocol.settings.tables import Settings as Settings
