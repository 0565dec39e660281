"""What the live model says of cases and of loose pictures, and who may be told."""
