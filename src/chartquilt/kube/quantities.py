"""Kubernetes quantities, such as 500m and 128Mi."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

_QUANTITY = re.compile(r"(?=.)([-+]?\d*\.?\d*)(?:[eE]([-+]?\d{1,4})|([KMGTPE]i|[numkMGTPE]))?")


_FACTORS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate("num kMGTPE", -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}


def amount(quantity: Any) -> Decimal | None:
    """Return the number that a quantity stands for, such as 0.5 for ``500m``, or None."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        return None
    number = Decimal(match[1] if match[1].strip("+-.") else 0)
    return number.scaleb(int(match[2] or 0)) * _FACTORS.get(match[3], 1)
