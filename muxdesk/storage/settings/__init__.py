"""The settings: `tables` and `experiments` declare them, and `file` reads and saves them."""

from muxdesk.storage.settings.declaring import KIB, setting
from muxdesk.storage.settings.experiments import ExperimentSettings
from muxdesk.storage.settings.experiments.system1 import System1Settings
from muxdesk.storage.settings.tables import (
    AppearanceSettings,
    CompactionSettings,
    McpServerConfig,
    NetworkSettings,
    OutputSettings,
    Settings,
    StorageSettings,
    ToolSettings,
)

__all__ = [
    "KIB",
    "AppearanceSettings",
    "CompactionSettings",
    "ExperimentSettings",
    "McpServerConfig",
    "NetworkSettings",
    "OutputSettings",
    "Settings",
    "StorageSettings",
    "System1Settings",
    "ToolSettings",
    "setting",
]
