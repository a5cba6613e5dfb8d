"""The other spectral methods: cuts, ordering, ranking and co-clustering."""
