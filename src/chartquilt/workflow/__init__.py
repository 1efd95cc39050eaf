"""The packager's jobs: start a project, edit and rebase its patches, publish its charts."""
