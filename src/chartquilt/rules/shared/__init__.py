"""What more than one rule needs. No rule is declared here."""
