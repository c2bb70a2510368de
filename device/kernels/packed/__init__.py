"""Products of bytes packed four to a word, for 8-bit convolution and fully connected."""
