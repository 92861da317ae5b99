"""Any classifiers as a PU learner: cross-fit P against the rest, and link by the likelihood."""
