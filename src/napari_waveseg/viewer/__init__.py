"""The napari plugin: reader, layers, tools and the panel."""
