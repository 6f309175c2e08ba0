"""The files of an agent folder, as validated models."""
