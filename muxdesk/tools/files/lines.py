"""Now in `workplace.lines`."""

from muxdesk.workplace.lines import count_changes, merge, split_lines, unified_diff

__all__ = ["count_changes", "merge", "split_lines", "unified_diff"]
