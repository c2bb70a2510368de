"""Reads the layers of networks from other tools' files."""
