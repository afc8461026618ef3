"""Man-made objects: folders of meshes of any topology, as oriented points."""
