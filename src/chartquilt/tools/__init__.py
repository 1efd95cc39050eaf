"""Other programs and servers: running git and Helm, downloads, and installing what is missing."""
