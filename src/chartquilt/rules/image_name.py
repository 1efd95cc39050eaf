"""A container's image is no valid reference, so its pod never starts.

**Error.** A container's image is no valid reference. The API server accepts it, and the pod stays
at `InvalidImageName`. A misspelt value often leaves the tag empty.

```text
Deployment/web: spec.template.spec.containers[0].image is 'registry.example/web:', which is no image
    name: its tag is empty
```

Cure: correct the image, or the value that it is made from.
"""

from __future__ import annotations

from collections.abc import Iterator

from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.repeats import fold_repeats
from chartquilt.checks.rule import rule
from chartquilt.install.applying import is_applied
from chartquilt.kube.images import image_problem
from chartquilt.kube.workloads import containers, pod_spec, pod_template_path
from chartquilt.render.installation import Installation, Rendered
from chartquilt.yaml.data import spell_path


@rule("image-name", __doc__, per_release=True)
def image_name(app: Installation) -> list[Finding]:

    def check(rendered: Rendered) -> Iterator[tuple[str, Finding]]:
        for resource in rendered.resources:
            template = pod_template_path(resource.body)
            if template is None or not is_applied(rendered.release, resource):
                continue
            for at, container in containers(pod_spec(resource.body)):
                image, path = container.get("image"), (*template, "spec", *at, "image")
                if image and isinstance(image, str) and (problem := image_problem(image)):
                    message = f"{spell_path(path)} is {image!r}, which is no image name: {problem}"
                    yield image, about_object(rendered, resource, path, message)

    return each_release(app, lambda rendered: fold_repeats(check(rendered)))
