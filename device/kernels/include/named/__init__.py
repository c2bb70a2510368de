"""Headers that a plan gets only if its case has the type or the activation of that name."""
