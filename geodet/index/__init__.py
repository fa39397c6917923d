"""The index of runs, buildings and jobs."""
