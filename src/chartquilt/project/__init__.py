"""chartquilt.yaml and the lock, as frozen, typed values."""
