"""Simulated frames and readers, for trying the product out."""
