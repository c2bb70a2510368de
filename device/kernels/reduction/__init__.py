"""Work-groups that reduce sets together, for softmax, the norms and global pooling."""
