"""What a credential is, and hiding it. Nothing here knows the rest of chartquilt."""
