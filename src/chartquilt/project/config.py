"""The shape of chartquilt.yaml. Each description here also reaches editors, by the JSON Schema."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field


def _says(description: str, pattern: str | None = None) -> Meta:
    return Meta(description=description, pattern=pattern)


Text = Annotated[str, Meta(min_length=1)]


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    pass


class App(_Section, frozen=True, kw_only=True):
    """The application that the tarball holds."""

    name: Annotated[Text, _says("The application's name, and the start of the tarball's.")]
    version: Annotated[Text, _says("The application's version, as typed.")]
    namespace: Annotated[Text | None, _says("Default: the application's name.")] = None
    metadata: Annotated[Text | None, _says("StarlingX metadata to start from.")] = None
    plugins: Annotated[tuple[Text, ...], _says("Wheels to bundle; globs are allowed.")] = ()


class Target(_Section, frozen=True, kw_only=True):
    """What the application is checked against."""

    kubernetes: (
        Annotated[str, _says("A Kubernetes version, such as 1.32.", r"^v?1\.\d{1,3}(\.\d{1,3})?$")]
        | None
    ) = None
    helm: Annotated[Literal[3, 4], _says("Helm's major version.")] = 4
    flux: Annotated[str, _says("A Flux version, such as 2.8.8.", r"^v?2(\.\d{1,3}){1,2}$")] = (
        "2.8.8"
    )
    nodes: Annotated[int, Meta(ge=1, description="The number of nodes in the cluster.")] = 2


class Source(_Section, frozen=True, kw_only=True):
    """Where charts come from: one of path, git, archive and helm."""

    path: Annotated[Text | None, _says("A folder.")] = None
    git: Annotated[Text | None, _says("A git repository's URL or path.")] = None
    ref: Annotated[Text | None, _says("With git: a commit, tag or branch.")] = None
    archive: Annotated[Text | None, _says("A tar archive's URL or path.")] = None
    sha256: (
        Annotated[str, _says("The archive's SHA-256: 64 hex digits.", r"^[0-9a-fA-F]{64}$")] | None
    ) = None
    helm: Annotated[Text | None, _says("A Helm repository's or OCI registry's URL.")] = None
    chart: Annotated[Text | None, _says("With helm: the chart's name.")] = None
    chart_version: Annotated[Text | None, _says("With helm: a version or constraint.")] = None
    patches: Annotated[Text | None, _says("A quilt series file, or a folder of patches.")] = None
    fuzz: Annotated[int, Meta(ge=0, le=3, description="Context lines that a hunk may ignore.")] = 0
    copy: Annotated[
        dict[Text, Text],
        _says("After patching: new path to a project's file or folder, or to source:PATH."),
    ] = {}
    rename: Annotated[dict[Text, Text], _says("After patching: old path to new path.")] = {}
    exclude: Annotated[tuple[Text, ...], _says("After patching: globs to leave out.")] = ()
    charts: Annotated[tuple[Text, ...] | None, _says("The chart folders to package.")] = None
    version: Annotated[
        Text | None, _says("The version to stamp on the charts; {version} is each chart's own.")
    ] = None
    app_version: Annotated[Text | None, _says("The appVersion to stamp on the charts.")] = None


class Release(_Section, frozen=True, kw_only=True):
    """One HelmRelease, written from the templates."""

    chart: Annotated[Text | None, _says("The chart's name. Default: the release's.")] = None
    values: Annotated[Text | None, _says("The file that becomes the static overrides.")] = None
    depends_on: Annotated[tuple[Text, ...], _says("Releases that must be ready first.")] = ()
    node_selector: Annotated[dict[Text, str], _says("Added to every pod's nodeSelector.")] = {}
    pod_labels: Annotated[dict[Text, str], _says("Added to every pod's labels.")] = {}
    config_hash: Annotated[bool, _says("Restart pods when their configuration changes.")] = False
    spec: Annotated[dict[str, Any], _says("Merged over the HelmRelease's spec.")] = {}


class Waiver(_Section, frozen=True, kw_only=True):
    """Findings to accept. Each key that is given must match; globs are allowed."""

    rule: Annotated[Text, _says("The rule's id.")]
    reason: Annotated[str, _says("Why the finding is acceptable.", r"\S")]
    release: Annotated[Text | None, _says("The release's name.")] = None
    object: Annotated[Text | None, _says("Kind/name.")] = None
    profile: Annotated[Text | None, _says("The profile's name.")] = None
    file: Annotated[Text | None, _says("The file that the finding names.")] = None


class Config(_Section, frozen=True, kw_only=True):
    """A chartquilt project. Paths are relative to this file."""

    format: Annotated[Literal[1], _says("The version of this file's format.")] = 1
    app: App
    target: Target = field(default_factory=Target)
    tokens: Annotated[
        dict[Text, str], _says("Literal text to replace in values, manifests and metadata.")
    ] = {}
    sources: Annotated[dict[Text, Source], _says("Where the charts come from, by name.")]
    releases: Annotated[dict[Text, Release], _says("HelmReleases to write, by name.")] = {}
    manifests: Annotated[Text | None, _says("A hand-written Flux tree.")] = None
    templates: Annotated[Text | None, _says("Your versions of the built-in templates.")] = None
    profiles: Annotated[
        dict[Text, dict[Text, Text]], _says("Further values to check with, by release.")
    ] = {}
    external: Annotated[
        tuple[Annotated[str, _says("Kind/name, such as Secret/ceph-etc.", r"^[^/]+/.+$")], ...],
        _says("Objects that something outside the charts supplies."),
    ] = ()
    waivers: Annotated[tuple[Waiver, ...], _says("Findings to accept, each with a reason.")] = ()

    @property
    def namespace(self) -> str:
        return self.app.namespace or self.app.name
