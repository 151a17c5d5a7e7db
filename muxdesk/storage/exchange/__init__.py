"""Sessions as files: Markdown for people, and lossless JSON for another muxdesk."""
