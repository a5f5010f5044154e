"""`--model beta`: the paper's caller, which reports each SNP whose THETA reaches a threshold."""
