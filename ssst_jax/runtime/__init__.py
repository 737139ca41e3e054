"""What every layer needs: errors, files, locks, progress, threads and processes."""
