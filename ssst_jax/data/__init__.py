"""Sources, the prepared data set, splits and samplers."""
