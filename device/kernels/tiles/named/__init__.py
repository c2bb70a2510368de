"""What the tiles need of a type, for the plans whose case has it."""
