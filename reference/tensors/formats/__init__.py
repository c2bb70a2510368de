"""Weight formats: how a matrix of weights is kept in bytes, and what those bytes mean."""
