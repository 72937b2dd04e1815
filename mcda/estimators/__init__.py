"""scikit-learn estimators: thin classes over the algorithms."""
