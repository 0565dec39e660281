"""Protocol, queue, reads and blinding."""
