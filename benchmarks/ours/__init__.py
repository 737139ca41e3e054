"""Our side of each measurement. `processes.call` runs these."""
