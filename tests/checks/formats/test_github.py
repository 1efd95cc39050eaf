from chartquilt.checks.formats import github


def test_each_finding_is_one_escaped_command(ci_report):
    assert github.write(ci_report).splitlines() == [
        "::error file=apps/my kit/patches/a%2Cé.patch,line=31,title=chartquilt schema::"
        "100%25 <wrong> & {0} [a](b) \\x1b%0A::error::second line"
        "%0Ain: nova Job/cell-setup (profile tls)"
        "%0Afile: nova/job.yaml:12 in source upstream%0Apatches: a,é.patch",
        "::warning title=chartquilt waiver::unused",
    ]
