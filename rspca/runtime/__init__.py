"""What stages work with: the run's scenes, statistics, results and outputs."""
