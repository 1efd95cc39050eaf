"""The shape of chartquilt.yaml. Each description here also reaches editors, by the JSON Schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from chartquilt.tools.binaries import numbers


def _says(description: str, pattern: str | None = None) -> Meta:
    return Meta(description=description, pattern=pattern)


Text = Annotated[str, Meta(min_length=1)]
_Debian = Annotated[Text | None, _says("A Debian package's folder, which gives the rest.")]


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    pass


class CommitCounter(_Section, frozen=True, kw_only=True):
    """Counts the commits that touch a folder, and its uncommitted files."""

    path: Annotated[Text, _says("The folder.")]
    since: Annotated[Text | None, _says("Count only the commits after this one.")] = None


class Revision(_Section, frozen=True, kw_only=True):
    """The number that {revision} stands for: add, plus what each entry of commits counts."""

    add: Annotated[int, Meta(ge=0, description="A number to add.")] = 0
    commits: Annotated[tuple[CommitCounter, ...], _says("The folders to count in.")] = ()


class Plugin(_Section, frozen=True, kw_only=True):
    """A Python project that is built into a wheel."""

    debian: _Debian = None
    path: Annotated[Text, _says("Its folder.")] = ""
    version: Annotated[Text | None, _says("The wheel's version; may hold {revision}.")] = None
    revision: Revision | None = None


class AppSettings(_Section, frozen=True, kw_only=True):
    """The application. A StarlingX tarball needs its name and version."""

    debian: _Debian = None
    name: Annotated[Text, _says("The application's name, and the start of the tarball's.")] = ""
    version: Annotated[Text, _says("The application's version; may hold {revision}.")] = ""
    revision: Revision | None = None
    namespace: Annotated[Text | None, _says("Default: the application's name.")] = None
    metadata: Annotated[Text | None, _says("StarlingX metadata to start from.")] = None
    plugins: Annotated[
        tuple[Text | Plugin, ...], _says("Wheels or globs to bundle, and Python projects to build.")
    ] = ()


_Kubernetes = Annotated[
    str, _says("A Kubernetes version, such as 1.32.", r"^v?1\.\d{1,3}(\.\d{1,3})?$")
]


class TargetSettings(_Section, frozen=True, kw_only=True):
    """What the application is checked against."""

    platform: Annotated[
        Text | None,
        _says("The release of StarlingX, such as 26.03, that gives the defaults."),
    ] = None
    kubernetes: _Kubernetes | tuple[_Kubernetes, ...] | None = None
    helm: Annotated[Literal[3, 4], _says("Helm's major version.")] = 4
    flux: Annotated[str, _says("A Flux version, such as 2.8.8.", r"^v?2(\.\d{1,3}){1,2}$")] = (
        "2.8.8"
    )
    nodes: Annotated[int, Meta(ge=1, description="The number of nodes in the cluster.")] = 2
    profile: Annotated[Text | None, _says("The profile whose values every install gets.")] = None
    objects: Annotated[
        tuple[Text, ...], _says("Files of objects that the cluster already has; globs are allowed.")
    ] = ()
    variables: Annotated[
        dict[Text, str], _says("Flux postBuild variables that the repository does not hold.")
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
    """How the application is checked."""

    server: Annotated[bool, _says("Let a real API server judge every object, as --server.")] = False
    explore: Annotated[bool, _says("Reach the patched lines that never run, as --explore.")] = False
    severity: Annotated[
        dict[Text, Literal["ignore", "warning", "error"]], _says("What a rule's findings count as.")
    ] = {}


class Source(_Section, frozen=True, kw_only=True):
    """Where charts come from: one of path, git, archive and helm, or a Debian package."""

    debian: _Debian = None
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
    patches: Annotated[
        Text | None, _says("A quilt series file, a folder of patches, or a glob.")
    ] = None
    strip: Annotated[int, Meta(ge=0, le=99, description="The patches' default -pN.")] = 1
    fuzz: Annotated[int, Meta(ge=0, le=3, description="Context lines that a hunk may ignore.")] = 0
    copy: Annotated[
        dict[Text, Text],
        _says("After patching: new path to a project's file or folder, or to source:PATH."),
    ] = {}
    append: Annotated[
        dict[Text, Text], _says("After copy: a path, and the project's file to add at its end.")
    ] = {}
    rename: Annotated[dict[Text, Text], _says("After patching: old path to new path.")] = {}
    exclude: Annotated[tuple[Text, ...], _says("After patching: globs to leave out.")] = ()
    charts: Annotated[tuple[Text, ...] | None, _says("The chart folders to package.")] = None
    version: Annotated[
        Text | None, _says("The version to stamp on the charts; {version} is each chart's own.")
    ] = None
    app_version: Annotated[Text | None, _says("The appVersion to stamp on the charts.")] = None
    revision: Revision | None = None
    chart_names: Annotated[dict[Text, Text], _says("A chart's name, and its new one.")] = {}


class ReleaseSettings(_Section, frozen=True, kw_only=True):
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
    step: Annotated[Text | None, _says("A step of a Debian package, in full; no glob.")] = None


class Config(_Section, frozen=True, kw_only=True):
    """A chartquilt project. Paths are relative to this file."""

    format: Annotated[Literal[1], _says("The version of this file's format.")] = 1
    output: Annotated[Literal["starlingx", "flux", "charts"], _says("What a build writes.")] = (
        "starlingx"
    )
    repository: Annotated[
        Text | None, _says("Where generated Flux manifests find the charts, and publish puts them.")
    ] = None
    app: AppSettings = field(default_factory=AppSettings)
    checks: ChecksSettings = field(default_factory=ChecksSettings)
    target: TargetSettings = field(default_factory=TargetSettings)
    tokens: Annotated[
        dict[Text, str], _says("Literal text to replace in values, manifests and metadata.")
    ] = {}
    sources: Annotated[dict[Text, Source], _says("Where the charts come from, by name.")] = {}
    releases: Annotated[dict[Text, ReleaseSettings], _says("HelmReleases to write, by name.")] = {}
    manifests: Annotated[Text | None, _says("A hand-written Flux tree.")] = None
    templates: Annotated[Text | None, _says("Your versions of the built-in templates.")] = None
    profiles: Annotated[
        dict[Text, dict[Text, Text] | Text],
        _says("Further values to check with: by release, or a folder."),
    ] = {}
    external: Annotated[
        tuple[Annotated[str, _says("Kind/name, such as Secret/ceph-etc.", r"^[^/]+/.+$")], ...],
        _says("Objects that something outside the charts supplies."),
    ] = ()
    waivers: Annotated[tuple[Waiver, ...], _says("Findings to accept, each with a reason.")] = ()

    @property
    def namespace(self) -> str:
        """The application's namespace, else its name, else ``default``."""
        return self.app.namespace or self.app.name or "default"
