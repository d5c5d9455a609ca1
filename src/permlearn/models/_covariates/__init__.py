"""Plackett-Luce models whose worths depend on features: a regression and a tree."""
