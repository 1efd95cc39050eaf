"""What a build writes, and what is made from it: published charts, vendored charts, an SBOM."""
