"""The order in which Flux and Helm install an application, and where it would stall."""
