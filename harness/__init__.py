"""Whether the device agrees with the reference, how fast it is, and what to tell the user."""
