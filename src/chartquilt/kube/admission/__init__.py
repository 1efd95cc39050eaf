"""What the API server refuses although the schemas allow it.

Each check looks only at values of the right type. The schema rule reports the others.
"""
