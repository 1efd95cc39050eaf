"""All that only StarlingX needs: its tarball, metadata, plugins, images, rules and adoption."""
