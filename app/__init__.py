"""The process: command line, server, sign-in guard, routes and navigation."""
