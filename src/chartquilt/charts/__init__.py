"""Patched sources to chart archives: .helmignore, dependencies, and Helm's archive format."""
