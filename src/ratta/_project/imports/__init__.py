"""Storing the labels of files and class folders."""
