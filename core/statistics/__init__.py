"""Agreement, accuracy and learning, as plain functions over arrays of reads."""
