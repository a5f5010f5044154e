// Adds to a sample's counts for a shard those of the normal samples, less itself if it is one.
workflow WITH_NORMALS {
    take:
    evidence // sample, call shard, counts
    names

    main:
    if (names) {
        panel = evidence
            .filter { sample, _shard, _counts -> sample in names }
            .map { sample, shard, counts -> [groupKey(shard, names.size()), [sample, counts]] }
            .groupTuple()
            .map { key, pairs -> [key.getGroupTarget(), pairs.collectEntries()] }
        complete = evidence
            .map { sample, shard, counts -> [shard, sample, counts] }
            .combine(panel, by: 0)
            .map { shard, sample, counts, normals -> [sample, shard, counts, (names - sample).collectMany { name -> normals[name] }] }
    }
    else {
        complete = evidence.map { sample, shard, counts -> [sample, shard, counts, []] }
    }

    emit:
    complete
}
