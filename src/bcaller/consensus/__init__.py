"""Group reads by molecule, and call each molecule's consensus."""
