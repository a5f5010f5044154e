"""The steps that only a scattered run needs: its samplesheet, indexes, shards and gathering."""
