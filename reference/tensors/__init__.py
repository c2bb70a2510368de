"""Descriptions of tensors, and how the host packs their elements into memory."""
