import json
from dataclasses import replace

import pytest

from chartquilt.checks.findings import Finding
from chartquilt.review import formats
from chartquilt.review.compare import DiffRequest, review
from chartquilt.review.model import Bump, DiffHunk, DiffLine, OrderNode, Preview, Reason, Unrendered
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


MARKUP = '</td></details></script><img src=x id="own"> ``` `@a` [b](c)\n# d \x1b[2J'


@pytest.fixture(scope="session")
def marked_up(example):
    """A review with markup wherever text from a chart or a patch can stand."""
    hunks = (DiffHunk((DiffLine("+", MARKUP, None, 1), DiffLine(" ", "```", 1, 2)), (MARKUP,)),)
    field = replace(example.changes[0].fields[0], path=MARKUP, hunks=hunks, patches=(MARKUP,))
    change = replace(example.changes[0], release=MARKUP, object=MARKUP, fields=(field,))
    return replace(
        example,
        application=MARKUP,
        old=MARKUP,
        changes=(change,),
        findings=(
            Finding(MARKUP, "stale-config", release=MARKUP, object=MARKUP, patches=(MARKUP,)),
        ),
        unrendered=(Unrendered(MARKUP, "old", MARKUP, (MARKUP,), True),),
        images=(Bump(MARKUP, MARKUP, None, (MARKUP,)),),
        patches=(
            replace(
                example.patches[0],
                name=MARKUP,
                subject=MARKUP,
                effect="none",
                reasons=(Reason("condition", MARKUP, MARKUP, 1),),
                previews=(Preview(MARKUP, MARKUP, {}, (change,), MARKUP),),
            ),
        ),
        unchecked=(MARKUP,),
        files=(replace(example.files[0], file=MARKUP, hunks=hunks),),
        order=(OrderNode(MARKUP, (MARKUP,), (), "changed", False),),
    )
