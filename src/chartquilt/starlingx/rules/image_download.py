"""A container's image is not among those that StarlingX downloads before the install.

**Warning.** A container's image is not among those that StarlingX downloads before the install, so
a system without a route to its registry cannot start the pod. StarlingX searches a chart's
`values.yaml` and the static overrides, never templates, lists or subcharts. `registry.local:9001/X`
counts as `X`.

```text
StarlingX does not download registry.example/helper:2
```

Cure: name the image with its tag in the static overrides, under `image` or `images.tags`. If a
plugin sets it, add it to a profile.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.base import cache
from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.rule import rule
from chartquilt.kube.hooks import hook_events
from chartquilt.kube.images import container_images, image_problem
from chartquilt.render.installation import Installation, Rendered
from chartquilt.starlingx import images
from chartquilt.yaml.data import dig


@rule("image-download", __doc__)
def image_download(app: Installation) -> Iterator[Finding]:
    if not images.has_downloads(app) and not app.application.plugins:
        return  # The bundle rule reports that there is none at all.
    downloaded, seen = images.downloaded(app), set()

    def check(rendered: Rendered) -> Iterator[Finding]:
        reported = set()
        runs_tests = dig(rendered.release.spec, "test", "enable") is True
        for resource in rendered.resources:
            is_test = set(hook_events(resource.body) or ()) == {"test"}
            if resource.kind == "CustomResourceDefinition" or (is_test and not runs_tests):
                continue
            for path, image in container_images(resource.body):
                if image in reported or images.identity(image) in downloaded:
                    continue
                reported.add(image)
                if not image_problem(image):
                    message = (
                        f"StarlingX does not download {image}\n"
                        "name it with its tag in the static overrides, under image or images.tags"
                    )
                    yield about_object(rendered, resource, path, message, "warning")

    for finding in each_release(app, check, cache.key(sorted(downloaded, key=str))):
        if (finding.release, finding.message) not in seen:
            seen.add((finding.release, finding.message))
            yield finding
