"""From scores to classes: the choice of k, the novelty gate, the guarantee and the threshold."""
