"""Evidence and error rates for `--model low-frequency`, where every stray base matters."""
