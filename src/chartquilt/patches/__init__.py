"""Read patches and their series, and apply them to a Tree."""
