"""Practice on teaching cases, with the answer shown at once."""
