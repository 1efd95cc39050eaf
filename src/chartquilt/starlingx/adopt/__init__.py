"""Write a chartquilt.yaml from a StarlingX application's Debian packages."""
