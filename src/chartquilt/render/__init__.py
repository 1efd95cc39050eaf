"""Real kustomize and Helm turn an application into the objects of each release."""
