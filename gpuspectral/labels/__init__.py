"""From eigenvectors to labels."""
