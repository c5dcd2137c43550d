"""Device selection, precision and the memory allocator."""
