"""The workdir, records, checkpoints and migrations."""
