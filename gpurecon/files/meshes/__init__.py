"""Fields on meshes, in and out, through PyVista."""
