"""From reads, histology and decisions to one label a case."""
