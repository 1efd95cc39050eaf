from chartquilt.base.tree import Tree
from chartquilt.gotemplate.outline import passages


def test_each_included_block_comes_once_and_from_the_chart_before_its_library():
    files = {
        "templates/a.yaml": '{{ include "x" . }}{{ include "x" . }}{{ include "absent" . }}',
        "templates/_own.tpl": '{{ define "x" }}{{ include "y \\"z" . }}{{ end }}',
        "templates/_comment.tpl": '{{/* {{ define "x" }} */}}',
        "charts/kit/templates/_x.tpl": '{{ define "x" }}{{ end }}',
        "charts/kit/templates/_y.tpl": '\n{{ define `y "z` }}{{ include "x" . }}{{ end }}',
    }
    found = [(one.path, one.first_line) for one in passages(Tree.of(files), "templates/a.yaml")]
    assert found == [
        ("templates/a.yaml", 1),
        ("templates/_own.tpl", 1),
        ("charts/kit/templates/_y.tpl", 2),
    ]
