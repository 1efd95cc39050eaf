"""The rules that apply under ``output: starlingx``, and to any tarball."""
