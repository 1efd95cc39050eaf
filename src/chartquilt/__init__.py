"""Patch upstream Helm charts and package them as a validated FluxCD application.

Python callers use `chartquilt.api`.
"""

__version__ = "0.1.0"
