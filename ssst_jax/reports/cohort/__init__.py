"""The table and the page over all of a folder's predictions."""
