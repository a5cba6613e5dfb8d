"""Finding the nearest neighbours, exactly or approximately."""
