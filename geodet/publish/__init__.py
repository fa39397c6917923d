"""Writes and reads run folders. It computes nothing."""
