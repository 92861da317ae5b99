"""The kinds of model: each fits a method's risk along a grid, and scores held-out rows."""
