"""Support for a user's scikit-learn classifier. scikit-learn itself is imported lazily."""
