"""The timeline editor, which the review page and `ssst label` share."""
