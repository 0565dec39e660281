"""Long work, run by the worker."""
