"""What follows from labels: how sure they are, what is noise, what each cluster holds, and edits to them."""
