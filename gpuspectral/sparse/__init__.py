"""What every stage needs of a sparse graph: its Laplacian, its components and its cuts."""
