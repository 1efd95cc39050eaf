"""Folder, git, archive, Helm repository and OCI registry, each read into a Tree."""
