"""What the pipeline asks of a graph, and one device's answers. `distributed` gives a cluster's."""
