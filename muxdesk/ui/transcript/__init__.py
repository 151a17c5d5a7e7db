"""The conversation, painted one visible block at a time.

`branch` holds the pages that are loaded, `rows` turns a message into `blocks`, `flow` strings
them together, `viewport` picks the visible ones and `surface` paints them. `view` is the door.
"""
