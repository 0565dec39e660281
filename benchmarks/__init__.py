"""Each module measures one job, and runs as `python -m benchmarks.NAME`."""
