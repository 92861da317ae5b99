"""PU learning with any classifier: cross-fit it, then calibrate it by the PU likelihood."""
