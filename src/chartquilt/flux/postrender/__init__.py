"""Post-rendering: the patches that we write for Flux, and running them as Flux and Helm do."""
