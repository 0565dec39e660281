"""Reading the tables and label files that users bring: plain functions, with no database."""
