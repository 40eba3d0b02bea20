"""From the data that users hold to the designs that the kernels read."""
