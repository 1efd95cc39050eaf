"""What a change does to the objects that reach the cluster, and which patch did what.

Attribution is an experiment, not an analysis of templates:

1. The way from the old side to the new is cut into *causes*: a new upstream, each patch that comes,
   goes or is edited, the values, the manifest (`route`).
2. Each release follows that way on its own *track*, and has a state after each cause that changes
   its chart or settings (`track`). A field belongs to every cause across which it changes
   (`attribute`).
3. Helm renders every one of those states. None is worked out from another.
4. Where states in mid-series do not render, they are rendered without the templates that fail. For
   the objects of those templates, each patch is left out in turn. A field that neither explains is
   *uncertain*, and names the patches that remain (`broken`).
5. A patch that changes nothing at its place is left out of the finished series, as a later one may
   use what it adds (`effects`). If that changes nothing either, its lines and values say why
   (`reasons`).

`compare.review` runs all this and gives a `model.Review`, of which each format is a view.
"""
