"""The throw-away API server, and the client that talks to it or to a named cluster."""
