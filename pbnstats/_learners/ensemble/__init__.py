"""The ensemble of `pu`. scikit-learn is imported only to grow its trees, and not to use them."""
