"""What each of the recipe's three stages learns by gradient descent."""
