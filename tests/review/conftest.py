import json

import pytest

from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from support.cli import ROOT


@pytest.fixture(scope="session")
def diff():
    """The JSON that `diff` prints for the project in a folder."""

    def run(folder, **request):
        return json.loads(formats.write(review(str(folder), DiffRequest(**request)), "json"))

    return run


@pytest.fixture(scope="session")
def example():
    return review(str(ROOT), DiffRequest(files=True))
