"""The tables, figures and page that show scores."""
