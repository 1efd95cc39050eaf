"""Rules that turn a rendered application into findings, and the views of those findings."""
