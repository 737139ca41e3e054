"""One module per label format. `labels.registry` lists them, and says what each provides."""
