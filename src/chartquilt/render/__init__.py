"""Real kustomize and Helm turn a bundle into the objects of each release."""
