"""What the platform does at install time: the images that it downloads, and its Kubernetes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from chartquilt.application import METADATA
from chartquilt.base import cache
from chartquilt.checks import locator
from chartquilt.checks.about import about_object, each_release
from chartquilt.checks.findings import Finding
from chartquilt.checks.registry import rule
from chartquilt.kube import apis
from chartquilt.kube.hooks import hook_events
from chartquilt.kube.images import container_images, image_problem
from chartquilt.render.installation import Installation, Rendered, render_app
from chartquilt.starlingx import images
from chartquilt.starlingx.rules.image_values import has_downloads
from chartquilt.tools.binaries import numbers
from chartquilt.yaml.data import dig, dig_text


@rule("image-download")
def image_download(app: Installation) -> Iterator[Finding]:
    """A container's image is not among those that StarlingX downloads before the install."""
    if not has_downloads(app) and not app.application.plugins:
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


@rule("kubernetes-version")
def kubernetes_version(app: Installation) -> Iterator[Finding]:
    """The metadata excludes the target's Kubernetes, or allows one that lacks an API in use."""
    yield from _excluded(app)
    yield from _removed_later(app)


def _bound(app: Installation, key: str) -> str:
    return dig_text(app.application.metadata, "supported_k8s_version", key)


def _excluded(app: Installation) -> Iterator[Finding]:
    target = numbers(app.target.kubernetes)
    minimum, maximum = (numbers(_bound(app, key)) for key in ("minimum", "maximum"))
    # StarlingX compares number by number, so 1.32.2 lies above a maximum of 1.32.
    excludes = {"minimum": target < minimum[: len(target)], "maximum": maximum and target > maximum}
    for key in (key for key, is_outside in excludes.items() if is_outside):
        yield Finding(
            f"StarlingX does not apply the application on Kubernetes {app.target.kubernetes}, "
            f"as the metadata's {key} is {_bound(app, key)}",
            severity="warning",
            locations=(
                locator.in_member(app.application, METADATA, ("supported_k8s_version", key)),
            ),
        )


def _removed_later(app: Installation) -> Iterator[Finding]:
    last_removal = max(minor for minor, _ in apis.REMOVED.values())
    maximum = numbers(_bound(app, "maximum"))
    minor = min(maximum[1], last_removal) if maximum[1:] else last_removal
    configured = app.provenance.project.config.target.versions if app.provenance else []
    # What one of the targets lacks is an error of another rule.
    newest = max([app.target.kubernetes, *configured], key=numbers)
    if newest != app.target.kubernetes:
        return
    later = range(numbers(newest)[1] + 1, minor + 1)

    def goes(api_version: str) -> bool:
        return api_version in apis.REMOVED and apis.REMOVED[api_version][0] in later

    suspects = {one.release.name for one, found in app.resources() if goes(found.api_version)}
    if not suspects:
        return
    # A chart may choose its API by the cluster's version.
    there = render_app(replace(app, target=replace(app.target, kubernetes=f"1.{minor}")), suspects)
    allows = f"allows up to {_bound(app, 'maximum')}" if maximum else "names no maximum"
    for rendered, resource in there.resources():
        api = resource.api_version, resource.kind
        if goes(api[0]) and api not in apis.builtin(apis.DEFAULT_KUBERNETES):
            removed, successor = apis.REMOVED[api[0]]
            message = (
                f"Kubernetes 1.{removed} removed {api[0]}, and the metadata {allows}\n"
                f"use {successor}"
            )
            yield about_object(rendered, resource, ("apiVersion",), message, "warning")
