"""A fitted model: what it keeps, what it says of new rows, and how it is stored."""
