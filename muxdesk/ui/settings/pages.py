"""The names of the settings pages. The palette reads them without loading any page."""

from typing import NamedTuple


class PageName(NamedTuple):
    label: str
    icon: str
    # The words by which people look for it.
    topics: str


PAGES = {
    "providers": PageName("Providers", "key", "API keys, local servers, gateways, agents"),
    "models": PageName("Models", "sparkle", "Default model and reasoning"),
    "experiments": PageName("Experiments", "flask", "Savings, misses, System 1, local filter"),
    "compaction": PageName("Compaction", "compact", "Summary model, threshold"),
    "tools": PageName("Tools", "terminal", "Sandbox, approval rules, web search, instructions"),
    "mcp": PageName("MCP", "plug", "Tool servers"),
    "hosts": PageName("Hosts", "server", "SSH, remote machines, lending keys"),
    "appearance": PageName("Appearance", "appearance", "Theme, zoom, notifications"),
    "usage": PageName("Usage", "chart", "Cost, tokens, cache misses, spending limit"),
    "storage": PageName("Storage", "database", "Disk use, log retention"),
}
