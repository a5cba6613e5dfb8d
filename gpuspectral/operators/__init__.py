"""What the pipeline asks of a graph, and the answers of one device. `distributed` gives those of a cluster."""
