"""The configuration does not give what the application's Debian packages give.

**Error.** A source holds a copy of its package's pin, version or revision, and the package has
changed since. The build would ship another upstream or version than the Debian build does. A source
belongs to the package that holds its series, else to the one of its name. A setting beside a
[`debian` key](starlingx.md#what-a-package-gives) is your choice, and is not reported. Where the
package's files cannot be read for the comparison, that is a warning.

```text
source web has the version 2.5.0+STX.3, but its Debian package web/debian gives 2.6.0+STX.3
```

Cure: run `chartquilt init --refresh`, which replaces the copies with `debian` keys.

It is also an error if a step of a package's `rules` or Makefile may change a chart and is
[not carried over](starlingx.md#steps-that-are-not-carried-over). Do the same with a patch or a
setting, and name the step in a waiver.

**Warning.** A key of `meta_data.yaml` looks misspelt, so the Debian build passes over it. Or
`debver` and `dl_path` have moved to a new upstream and the changelog has not, so the new charts
keep the old version.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import rule
from chartquilt.render.installation import Installation


def _is_built(app: Installation) -> bool:
    return app.provenance is not None and app.provenance.series is not None


@rule("debian", __doc__, renders=False, only_if=_is_built)
def debian(app: Installation) -> Iterator[Finding]:
    if app.provenance is None:
        return
    for fault in app.provenance.project.debian_faults:
        place = Location(fault.file, fault.line, in_project=True)
        yield Finding(
            fault.message,
            severity=fault.severity,
            source=fault.source,
            step=fault.step,
            locations=(place,),
        )
