"""From the rows that were given to nodes: centred, scaled, distinct and in spatial order."""
