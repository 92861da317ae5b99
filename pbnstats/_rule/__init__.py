"""From fitted scores to classes: the choice of k, calibration, the gate and the guarantee."""
