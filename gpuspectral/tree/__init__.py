"""The cluster tree: the normalised cut minimised from below, for any number of clusters."""
