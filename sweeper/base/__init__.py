"""The values, errors and small tools that every other package uses."""
