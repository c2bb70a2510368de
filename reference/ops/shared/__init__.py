"""What several ops have in common, and the larger sets of test data."""
