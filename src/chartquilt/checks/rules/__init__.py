"""One module per family of rules. A rule is found by being declared here."""
