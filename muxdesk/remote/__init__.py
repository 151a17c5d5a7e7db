"""muxdesk on another machine: the connection over SSH, and setting it up there."""
