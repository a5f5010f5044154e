"""Read filters, columns, and the one loop over windows."""
