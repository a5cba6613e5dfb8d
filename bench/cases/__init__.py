"""The cases, by topic. Each module's FAMILIES maps a name to a function from a size to a case."""
