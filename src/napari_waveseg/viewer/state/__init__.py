"""What the viewer shows and does, without Qt. Signals fire on the GUI thread."""
