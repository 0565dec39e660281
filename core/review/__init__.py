"""Reviewing doubtful cases: the queue, what a reviewer is shown, and their verdicts."""
