"""Start a project: from nothing, or from a StarlingX application's Debian packages."""
