"""The states of a series, a release rendered at each, and the effect of a patch.

What a patch does is found by experiment, not by reading templates. Three words carry the model:

- A *state* is how things stand at one point: a source with some of its patches (`states`), a whole
  project (`project_state`), or one release with its chart and values (`release_state`).
- A *cause* is one difference between an old and a new state of a project: a new upstream, a patch
  that comes, goes or is edited, the values, or the manifest (`causes`).
- A *step* leads from one state to the next, and has the causes of all that it changes.

The experiment goes like this:

1. The way from the old project to the new is cut into steps of one cause each.
2. A release's history keeps the steps that change its chart, values or manifest
   (`release_history`). Helm renders every state of it. None is worked out from another.
3. Objects are compared by what they mean (`kube.shape`), without what differs in every render
   (`render.noise`). A field belongs to every cause across which it changes (`blame`).
4. States in mid-series that do not render are rendered without the templates that fail. For the
   objects of those templates, each patch is left out in turn. A field that neither explains is
   *uncertain*, and names the patches that remain (`broken`).
5. A patch that changes nothing at its place is left out of the finished series, as a later patch
   may use what it adds (`effects`, `revert`).
"""
