"""Changes made ready for reading: a turn's, a chat's or a checkout's."""
