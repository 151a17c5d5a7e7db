"""The former path of `settings.file`."""

from muxdesk.storage.settings.file import SettingsFile, describe_settings, to_stored

__all__ = ["SettingsFile", "describe_settings", "to_stored"]
