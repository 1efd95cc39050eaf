import os
import sys

import pytest

from chartquilt.base import process
from chartquilt.base.errors import ChartquiltError

REPORT = "import os, sys; sys.stdin.read(); print(os.nice(0), os.getpgrp() == os.getpid())"


@pytest.mark.parametrize("nice", [0, 5])
def test_a_program_leads_its_own_group_at_the_priority_asked_for(nice):
    result = process.run([sys.executable, "-c", REPORT], nice=nice)
    assert result.text.split() == [str(min(os.nice(0) + nice, 19)), "True"]


@pytest.mark.parametrize("nice", [0, 5])
def test_a_program_is_stopped_at_its_time_limit(nice):
    with pytest.raises(ChartquiltError, match=r"longer than the limit of 0\.1 s"):
        process.run(["sleep", "600"], timeout=0.1, nice=nice)
