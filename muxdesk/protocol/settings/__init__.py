"""The settings as data: `tables` and `experiments` declare them, and `schema` describes them."""
