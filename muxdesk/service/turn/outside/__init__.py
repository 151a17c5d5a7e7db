"""A turn that another program runs with muxdesk's tools."""
