"""Comparisons of each CUDA operation with NumPy's, which the tests run on awkward shapes."""
