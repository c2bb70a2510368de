"""What each op means: its parameters, float64 result, error bound and test data."""
