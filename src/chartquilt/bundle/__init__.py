"""The StarlingX application tarball."""
