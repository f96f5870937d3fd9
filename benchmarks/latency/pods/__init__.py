"""Programs for the benchmark's pods. Each takes one order a connection, as a line of JSON, and answers it."""
