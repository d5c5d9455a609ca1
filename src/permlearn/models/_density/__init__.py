"""Kernel density estimates on rankings."""
