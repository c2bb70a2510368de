"""The search for each case's fastest right variant."""
