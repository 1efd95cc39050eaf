"""Moved to `chartquilt.base.credentials`."""

from chartquilt.base.credentials import HIDDEN as HIDDEN
