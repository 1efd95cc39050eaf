"""Patch upstream Helm charts and package them as a validated FluxCD application."""

__version__ = "0.1.0"
