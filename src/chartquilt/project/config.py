"""The shape of chartquilt.yaml.

This is the one place that describes the settings: ``./inv docs`` copies each description and each
section's docstring to docs/configuration.md and to the JSON Schema. An error message quotes the
description of a setting that has a pattern.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from chartquilt.tools.binaries import numbers


def _says(description: str, pattern: str | None = None) -> Meta:
    return Meta(description=description, pattern=pattern)


Text = Annotated[str, Meta(min_length=1)]
_Debian = Annotated[
    Text | None, _says("A Debian package's folder. It gives the keys that you leave out.")
]


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    pass


class CommitCounter(_Section, frozen=True, kw_only=True):
    """Each entry counts the commits that touch a folder, and its uncommitted files."""

    path: Annotated[Text, _says("The folder. It may lie in another repository.")]
    since: Annotated[Text | None, _says("Count only the commits after this one.")] = None


class Revision(_Section, frozen=True, kw_only=True):
    """The number that `{revision}` stands for in the version beside it.

    See docs/starlingx.md#let-versions-rise-by-themselves.
    """

    add: Annotated[int, Meta(ge=0, description="A number to add to the counts.")] = 0
    commits: Annotated[tuple[CommitCounter, ...], _says("The folders to count in.")] = ()


class Plugin(_Section, frozen=True, kw_only=True):
    """An entry that is a map names a Python project, which is built into a wheel.

    See docs/starlingx.md#bundle-plugins.
    """

    debian: _Debian = None
    path: Annotated[Text, _says("The project's folder.")] = ""
    version: Annotated[Text | None, _says("The wheel's version. It may hold `{revision}`.")] = None
    revision: Revision | None = None


class AppSettings(_Section, frozen=True, kw_only=True):
    """The application as a whole.

    A StarlingX tarball needs its name and version. See docs/starlingx.md.
    """

    debian: Annotated[
        Text | None,
        _says("A Debian package's folder. It gives `manifests`, and all keys here but `plugins`."),
    ] = None
    name: Annotated[Text, _says("The application's name, and the start of the tarball's.")] = ""
    version: Annotated[Text, _says("The application's version. It may hold `{revision}`.")] = ""
    revision: Revision | None = None
    namespace: Annotated[
        Text | None, _says("The releases' namespace. Default: `name`, else `default`.")
    ] = None
    metadata: Annotated[Text | None, _says("A StarlingX `metadata.yaml` to start from.")] = None
    plugins: Annotated[
        tuple[Text | Plugin, ...],
        _says("Wheels to bundle, such as `dist/*.whl`, and Python projects to build."),
    ] = ()


_Kubernetes = Annotated[
    str, _says("A Kubernetes version, such as 1.32.", r"^v?1\.\d{1,3}(\.\d{1,3})?$")
]


class TargetSettings(_Section, frozen=True, kw_only=True):
    """What the application is checked against.

    Without `kubernetes` or `platform`, the version of Kubernetes is the metadata's
    `supported_k8s_version.minimum`, else 1.32. It picks Helm's capabilities, and the schemas of
    this or the nearest version. See docs/checking.md#say-what-the-cluster-has.
    """

    platform: Annotated[
        Text | None,
        _says('A release of StarlingX, such as `"26.03"`. It gives the next three their defaults.'),
    ] = None
    kubernetes: Annotated[
        _Kubernetes | tuple[_Kubernetes, ...] | None,
        _says("A version, or a list of which validation checks each and other tasks the oldest."),
    ] = None
    helm: Annotated[
        Literal[3, 4], _says("Helm's major version, 3 or 4. It picks the program and its waits.")
    ] = 4
    flux: Annotated[str, _says("A Flux version, such as 2.8.8.", r"^v?2(\.\d{1,3}){1,2}$")] = (
        "2.8.8"
    )
    nodes: Annotated[
        int,
        Meta(ge=1),
        _says("The number of nodes. `pod-start` and `stuck-rollout` count them only if it is set."),
    ] = 2
    profile: Annotated[
        Text | None, _says("The profile that every install gets. It lies under every check.")
    ] = None
    objects: Annotated[
        tuple[Text, ...], _says("Files or globs of objects that the cluster already has.")
    ] = ()
    variables: Annotated[
        dict[Text, str], _says("Flux `postBuild` variables that the repository does not hold.")
    ] = {}

    @property
    def versions(self) -> list[str]:
        """The versions of Kubernetes, oldest first and without a leading v."""
        given = (self.kubernetes,) if isinstance(self.kubernetes, str) else self.kubernetes or ()
        return sorted({version.removeprefix("v") for version in given}, key=numbers)

    @property
    def oldest(self) -> str | None:
        """The oldest version of Kubernetes; a single one is as typed."""
        if isinstance(self.kubernetes, str):
            return self.kubernetes
        return self.versions[0] if self.versions else None


class ChecksSettings(_Section, frozen=True, kw_only=True):
    """How the application is checked.

    See docs/checking.md.
    """

    server: Annotated[bool, _says("Do what `--server` does, in every run.")] = False
    explore: Annotated[bool, _says("Do what `--explore` does, in every run.")] = False
    severity: Annotated[
        dict[Text, Literal["ignore", "warning", "error"]],
        _says("A rule's id, and `error`, `warning` or `ignore`. An ignored rule is not run."),
    ] = {}


class Source(_Section, frozen=True, kw_only=True):
    """A source has exactly one of `path`, `git`, `archive` and `helm`, or takes it from `debian`.

    Its patches apply first. Then come `copy`, `append`, `rename` and `exclude`, and last the charts
    are chosen, named and stamped. See docs/sources.md.
    """

    debian: _Debian = None
    path: Annotated[Text | None, _says("A folder.")] = None
    git: Annotated[
        Text | None, _says("A git repository's path or URL: https, http, ssh, git or file.")
    ] = None
    ref: Annotated[Text | None, _says("With `git`: a commit, tag or branch.")] = None
    archive: Annotated[
        Text | None, _says("A tar archive's URL or path: plain, gzip, bzip2 or xz.")
    ] = None
    sha256: (
        Annotated[str, _says("The archive's SHA-256: 64 hex digits.", r"^[0-9a-fA-F]{64}$")] | None
    ) = None
    helm: Annotated[
        Text | None,
        _says("A Helm repository's or OCI registry's URL, or `@name` from `helm repo add`."),
    ] = None
    chart: Annotated[Text | None, _says("With `helm`: the chart's name.")] = None
    chart_version: Annotated[Text | None, _says("With `helm`: a version or constraint.")] = None
    patches: Annotated[
        Text | None, _says("A quilt series file, a folder of patches, or a glob.")
    ] = None
    strip: Annotated[
        int, Meta(ge=0, le=99), _says("The `-pN` of each patch whose series line gives none.")
    ] = 1
    fuzz: Annotated[
        int, Meta(ge=0, le=3), _says("Context lines that a hunk may ignore at each end, up to 3.")
    ] = 0
    copy: Annotated[
        dict[Text, Text],
        _says("A path in the source, and the project's file or `source:PATH` to copy there."),
    ] = {}
    append: Annotated[
        dict[Text, Text],
        _says("A path in the source, and the project's file or `source:PATH` to add at its end."),
    ] = {}
    rename: Annotated[dict[Text, Text], _says("An old path, and the new one.")] = {}
    exclude: Annotated[tuple[Text, ...], _says("Globs of files and folders to leave out.")] = ()
    charts: Annotated[
        tuple[Text, ...] | None,
        _says("The folders to package. Default: the root if it is a chart, else each chart in it."),
    ] = None
    version: Annotated[
        Text | None,
        _says("Stamped on the charts. It may hold `{revision}`, and `{version}` for their own."),
    ] = None
    app_version: Annotated[
        Text | None, _says("Stamped on the charts. It may hold `{revision}`.")
    ] = None
    revision: Revision | None = None
    chart_names: Annotated[dict[Text, Text], _says("A chart's name, and its new one.")] = {}


class ReleaseSettings(_Section, frozen=True, kw_only=True):
    """Each entry becomes one HelmRelease, in `fluxcd-manifests/<name>/`.

    See docs/flux.md#shape-the-releases.
    """

    chart: Annotated[Text | None, _says("The chart's name. Default: the release's.")] = None
    values: Annotated[Text | None, _says("A values file: the release's static overrides.")] = None
    depends_on: Annotated[
        tuple[Text, ...], _says("Releases in the same namespace that must be ready first.")
    ] = ()
    node_selector: Annotated[dict[Text, str], _says("Added to every pod's `nodeSelector`.")] = {}
    pod_labels: Annotated[dict[Text, str], _says("Added to every pod's labels.")] = {}
    config_hash: Annotated[
        bool, _says("Annotate each pod with a hash of its configuration, so a change restarts it.")
    ] = False
    spec: Annotated[
        dict[str, Any], _says("Merged over the HelmRelease's `spec`, as in `{timeout: 30m}`.")
    ] = {}


class Waiver(_Section, frozen=True, kw_only=True):
    """A waiver accepts the findings that match every key that it gives.

    See docs/checking.md#waivers.
    """

    rule: Annotated[Text, _says("The rule's id.")]
    reason: Annotated[str, _says("Why the finding is acceptable.", r"\S")]
    release: Annotated[Text | None, _says("The release's name, or a glob.")] = None
    object: Annotated[Text | None, _says("`Kind/name`, or a glob.")] = None
    profile: Annotated[Text | None, _says("The profile's name, or a glob.")] = None
    file: Annotated[Text | None, _says("The file that the finding names, or a glob.")] = None
    step: Annotated[
        Text | None, _says("A Debian package's step in full. No waiver without it accepts one.")
    ] = None


class Config(_Section, frozen=True, kw_only=True):
    """A chartquilt project. Paths are relative to its file.

    For the keys that each output needs, see docs/getting-started.md#choose-an-output.
    """

    format: Annotated[Literal[1], _says("The version of this file's format.")] = 1
    output: Annotated[
        Literal["starlingx", "flux", "charts"],
        _says("What a build writes: `starlingx`, `flux` or `charts`."),
    ] = "starlingx"
    repository: Annotated[
        Text | None,
        _says(
            "Where `publish` puts the charts and generated Flux manifests find them, as in "
            "`oci://registry.example/charts`."
        ),
    ] = None
    app: AppSettings = field(default_factory=AppSettings)
    checks: ChecksSettings = field(default_factory=ChecksSettings)
    target: TargetSettings = field(default_factory=TargetSettings)
    tokens: Annotated[
        dict[Text, str],
        _says("Literal text to replace in values, manifests and metadata, and what replaces it."),
    ] = {}
    sources: Annotated[dict[Text, Source], _says("Where the charts come from, by name.")] = {}
    releases: Annotated[dict[Text, ReleaseSettings], _says("HelmReleases to write, by name.")] = {}
    manifests: Annotated[
        Text | None,
        _says("A hand-written tree for StarlingX, or a cluster's folder in a Flux repository."),
    ] = None
    templates: Annotated[
        Text | None, _says("A folder with your own versions of the built-in Jinja templates.")
    ] = None
    profiles: Annotated[
        dict[Text, dict[Text, Text] | Text],
        _says("Further values to check with, by name: a map of release to file, or a folder."),
    ] = {}
    external: Annotated[
        tuple[Annotated[str, _says("Kind/name, such as Secret/ceph-etc.", r"^[^/]+/.+$")], ...],
        _says("Objects that something outside the charts supplies, each as `Kind/name`."),
    ] = ()
    waivers: Annotated[tuple[Waiver, ...], _says("Findings to accept, each with a reason.")] = ()

    @property
    def namespace(self) -> str:
        """The application's namespace, else its name, else ``default``."""
        return self.app.namespace or self.app.name or "default"
