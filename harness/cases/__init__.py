"""The case language, and the sources that cases come from."""
