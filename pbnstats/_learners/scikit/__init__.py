"""Work with a user's classifier. scikit-learn itself is imported only when one is fitted."""
