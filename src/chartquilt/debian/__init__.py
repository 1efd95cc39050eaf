"""A StarlingX application's Debian packages, read as settings. Nothing in them is ever run."""
