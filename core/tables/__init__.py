"""From spreadsheets and other tools' exports to clean rows. Plain functions: no database."""
