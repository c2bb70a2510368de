"""Work-groups that reduce sets together, for softmax and batch norm."""
