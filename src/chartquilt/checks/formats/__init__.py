"""Views of a report. Each module here has ``write(report) -> str``."""

from __future__ import annotations

import importlib

from chartquilt.checks.findings import Report

FORMATS = ("text", "json", "junit", "sarif", "github")


def write(report: Report, format: str) -> str:
    text: str = importlib.import_module(f"{__name__}.{format}").write(report)
    return text
