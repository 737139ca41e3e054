"""The label files that only their data set's conventions explain, for `prepare` and `score`."""
