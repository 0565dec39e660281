"""Real parts for tests and benchmarks: PostgreSQL, the server, Chromium."""
