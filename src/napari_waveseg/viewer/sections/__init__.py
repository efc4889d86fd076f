"""The parts of the panel. Each shows some of the desk and calls its methods."""
