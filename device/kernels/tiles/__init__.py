"""Matrix products whose operands are gathered in place, for convolution and the other products."""
