"""The ensemble model of `pu`. scikit-learn is needed to fit it, but not to predict."""
