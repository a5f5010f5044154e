"""Getting bytes in and out safely, here or at a URL."""
