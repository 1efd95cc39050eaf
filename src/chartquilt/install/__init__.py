"""The order in which Flux and Helm install or upgrade an application, and where that would stall.

Theory
------

An install is a set of events, each of which needs some others first. For one release::

    start -> pre hooks -> apply -> waited -> post hooks -> done

1. ``start`` needs ``done`` of each release in ``dependsOn``. Helm then loads ``crds/`` and looks
   up the kind of every ordinary object, before it creates anything.
2. Hooks are created one at a time, by weight and then name. A Job or Pod hook must finish before
   the next is created. ``hook-succeeded`` deletes a hook when its phase ends.
3. ``apply`` creates all ordinary objects at once. Each object has the event ``made``.
4. A workload is ``up`` once it is ``made`` and each of its needs is met: the objects that its pods
   use exist, and the Jobs, Services and pods that its containers wait for are ``up``.
5. ``waited`` needs ``up`` of the workloads that this version of Helm waits for.

An event needs *all* of its edges, and an edge needs *any one* of its options, since one ready pod
is enough for a Service. So the events of all releases form one AND/OR graph. Mark each event whose
edges are met, until nothing changes: what stays unmarked never happens. It is either on a loop,
which is a deadlock, or only behind one. A need that no object meets is missing, and is no edge.

An upgrade is the same graph with the upgrade's hooks, started from a cluster that holds the old
objects. A need that an old object still meets is no edge, and a workload whose pod template has
not changed needs nothing.

A cure is an edit to the graph. It is offered only if the edited graph has lost that fault and
gained no other.

Modules
-------

This package is the model alone, and makes no findings: `chartquilt.rules` does that.

- `parts`, `needs`, `commands`, `providers` and `waiter` read the objects, and `model` joins each
  need to those that meet it. A `Part` is one rendered object with the time at which Helm makes it.
- `stages` builds the graph, and `graph` solves it. `faults` and `missing` say where it stalls, and
  `cures`, `messages`, `plan` and `views` explain that.
- `flux_graph` says which releases and Kustomizations Flux makes wait for which.
- `upgrade` says what Flux does to each release between two versions, `manifests` what becomes of
  the objects beside them, and `rollouts` whose pods that replaces.
- `applying`, `claims`, `placement`, `pods`, `runtime` and `webhooks` answer what several rules ask:
  how objects are sent, which claims and nodes pods use, what a selector takes, what pods create
  once they run, and which webhooks they serve.

`chartquilt.cluster` rehearses an install with the real Helm. It must not ask this model where an
install stalls, since the tests hold each against the other.
"""
