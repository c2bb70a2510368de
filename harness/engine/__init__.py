"""The one way from cases to a conclusion: choose, run, record, resume, conclude."""
