"""Any fraction of the molecules: tumours, mosaics, mixed infections and pools."""
