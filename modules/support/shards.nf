// Regrouping the results of shards. Groups know their size, so a sample goes on without waiting
// for the others, and no error strategy can pass on a group that lacks a member.

include { readJson } from './files.nf'

// The BEDs of each step, the counts that each call shard needs, and the reverse of that.
def readPlan(folder) {
    def plan = readJson(folder.resolve('plan.json'))
    def users = plan['count'].collectEntries { counted -> [counted, []] }
    plan['call'].each { shard, needed ->
        needed.each { counted -> users[counted] << folder.resolve(shard) }
    }
    return [
        prior: plan['prior'].collect { name -> folder.resolve(name) },
        consensus: plan['consensus'].collect { name -> folder.resolve(name) },
        count: plan['count'].collectEntries { name -> [name, folder.resolve(name)] },
        called: plan['call'].keySet().collect { name -> folder.resolve(name) },
        targets: folder.resolve('targets-0000.bed'),
        needs: plan['call'],
        users: users,
    ]
}

// From COUNT's output to: sample, call shard, the counts that it needs.
def byCallShard(counts, plan) {
    return counts
        .combine(plan)
        .flatMap { sample, counted, parquet, shards ->
            shards.users[counted].collect { shard -> [groupKey([sample, shard], shards.needs[shard.name].size()), parquet] }
        }
        .groupTuple(sort: { parquet -> parquet.name })
        .map { key, parquets -> key.getGroupTarget() + [parquets] }
}

// From a sample's files named SHARD.KIND to: sample, kind, that file of every shard.
def byKind(results, shardCount) {
    return results
        .combine(shardCount)
        .flatMap { sample, parts, size ->
            parts.collect { part -> [groupKey([sample, part.name.split(/\./, 2)[1]], size), part] }
        }
        .groupTuple(sort: { part -> part.name })
        .map { key, parts -> key.getGroupTarget() + [parts] }
}

// From sample, shard, counts to: shard, all counts in the cohort's order, the options for their sexes.
def acrossSamples(evidence, cohort) {
    return evidence
        .combine(cohort)
        .map { sample, shard, counts, members -> [groupKey(shard, members.names.size()), [sample, counts]] }
        .groupTuple()
        .combine(cohort)
        .map { key, pairs, members ->
            def counts = pairs.collectEntries()
            [key.getGroupTarget(), members.names.collectMany { name -> counts[name] }, members.sexes]
        }
}
