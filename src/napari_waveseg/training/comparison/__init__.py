"""The wavelet paper's comparison of methods, on anyone's data. `run.compare` is the way in."""
