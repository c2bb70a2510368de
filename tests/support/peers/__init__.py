"""Other libraries' forms of the ops. Each module has CASES, `takes`, `compute` and `convert`."""
