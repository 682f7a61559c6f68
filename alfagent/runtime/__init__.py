"""What concerns the whole process: compiled code and its cache, random streams, and signals."""
