"""A study's agreement and accuracy: from its stored reads to tables and a report."""
