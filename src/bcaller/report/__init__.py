"""One page, JSON and MultiQC content, from what the other tools wrote."""
