"""From files to clean pictures. Plain functions: no database, no home folder."""
