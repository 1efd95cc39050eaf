"""A throw-away API server that judges objects, and the client for it or for a named cluster.

The server runs without controllers, so each object is judged on its own, in surroundings that are
the same for all: the CRDs, Namespaces and limits of the application, and what the target has.

* The surroundings and, for an upgrade, the old objects are really created.
* Each object under judgement is then sent as a dry run, the way Helm would send it. So no verdict
  depends on another, and the verdicts of each release can be cached apart.
* The server accepts a workload whose pods it will refuse, so one of those pods is sent too: for a
  StatefulSet, and wherever Pod Security, a LimitRange or a ValidatingAdmissionPolicy could object.
* A release's objects go by server-side apply under Helm 4 with Flux 2.8 or later, unless the
  HelmRelease turns that off, and otherwise as Helm 3 sends them. The manifests always do.
* Left out are hooks that Flux never runs, and manifests that SOPS encrypts or that hold an unknown
  variable.
* In an upgrade, a custom resource whose CRD changes is sent again too.

What takes several objects to go wrong, such as one node port used twice or a kind that comes too
late, is left to the order model.
"""
