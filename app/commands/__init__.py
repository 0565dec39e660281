"""The commands. Each imports core only when it runs, so that --help answers at once."""
