"""The ensemble of `pu`. scikit-learn is imported only to fit it, and not to predict."""
