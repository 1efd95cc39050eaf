"""StarlingX would refuse the tarball, or change what it holds.

**Error.** StarlingX would refuse the upload, or fail on it: for the tarball's name or layout, a
wrong checksum, `metadata.yaml`, a HelmRelease that lacks a field which StarlingX needs, `---`
inside a manifest's value, YAML that Python does not read, values on which its search for images
fails, or an application without images.

What StarlingX lets pass or changes is a warning: an unreadable wheel, values in
`*-system-overrides.yaml`, a null or an octal number within a HelmRelease's values, a value below
`images` that is no image, and the stand-in version that `init` writes without `--platform`.

```text
metadata.yaml: supported_k8s_version.minimum must be a quoted version such as "1.32", not 1.3
```

Cure: change what the message names.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.checks.findings import Finding, Location
from chartquilt.checks.rule import Rule, rule
from chartquilt.render.installation import Installation
from chartquilt.starlingx.metadata import has_stand_in_version
from chartquilt.starlingx.rules.bundle.archive import archive_findings
from chartquilt.starlingx.rules.bundle.contents import content_findings
from chartquilt.starlingx.rules.bundle.metadata import metadata_findings
from chartquilt.starlingx.rules.bundle.release_files import release_file_findings
from chartquilt.starlingx.rules.bundle.upload import manifest_findings
from chartquilt.starlingx.tarball import Tarball


@rule("bundle", __doc__, renders=False)
def bundle(app: Installation) -> Iterator[Finding]:
    yield from content_findings(app.application)
    yield from metadata_findings(app.application)
    yield from manifest_findings(app)
    yield from release_file_findings(app)
    if app.provenance and has_stand_in_version(app.application, app.provenance):
        project = app.provenance.project
        line = project.nodes.line_of("app", "version")
        yield Finding(
            "app.version is a stand-in, which StarlingX ranks below any installed version\n"
            "write the platform's release and the revision, as in 26.03-{revision}",
            severity="warning",
            locations=(Location(project.file.name, line, in_project=True),),
        )


def bundle_for(tarball: Tarball) -> Rule:
    """Return the rule for a tarball from elsewhere, whose archive is checked too."""

    def check(app: Installation) -> list[Finding]:
        return [*bundle.check(app), *archive_findings(tarball)]

    return replace(bundle, check=check)
