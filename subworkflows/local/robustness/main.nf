include { CUSTOM_CLUSTERCOMMAND                             } from '../../../modules/local/custom/clustercommand'
include { TECHREP_AGGREGATE                                 } from '../../../modules/local/techrep/aggregate'
include { TECHREP_CLUSTER                                   } from '../../../modules/local/techrep/cluster'
include { TECHREP_COLLECT                                   } from '../../../modules/local/techrep/collect'
include { TECHREP_FIT                                       } from '../../../modules/local/techrep/fit'
include { TECHREP_SIMULATE                                  } from '../../../modules/local/techrep/simulate'
include { TECHREP_SIMULATE as TECHREP_SIMULATE_FOR_COMMAND } from '../../../modules/local/techrep/simulate'

// Fit once for each data set, scatter the replicates in chunks, and gather them into one consensus.
workflow ROBUSTNESS {
    take:
    ch_datasets // channel: [ val(meta), counts, spikes or [], cells or [], model to borrow noise from or [] ]
    settings // map: replicates and seed; optionally chunk_size, method, blend, replicate_format, command, command_files

    main:
    // Only the last task depends on meta.report, and the model is the same for every seed.
    ch_to_fit = ch_datasets.map { meta, counts, spikes, cells, noise_from -> [meta.findAll { key, _value -> key != 'report' }, counts, spikes, cells, noise_from] }
    TECHREP_FIT(ch_to_fit, 0)

    ch_fitted = ch_to_fit
        .join(TECHREP_FIT.out.model, failOnDuplicate: true)
        .map { meta, counts, _spikes, cells, _noise_from, model -> [meta, counts, model, cells] }

    // A chunk's meta holds nothing that depends on the number of replicates, so more of them reuse the earlier chunks.
    ch_chunks = ch_fitted.flatMap { meta, counts, model, cells ->
        chunks(settings.replicates, settings.chunk_size ?: chunkSize(meta, settings)).collect { range ->
            [meta + [id: "${meta.id}.${range}".toString(), dataset: meta.id], counts, model, cells, range]
        }
    }
    ch_to_simulate = ch_chunks.map { chunk, counts, model, _cells, range -> [chunk, counts, model, range] }

    TECHREP_SIMULATE(
        settings.replicate_format ? ch_to_simulate : channel.empty(),
        settings.seed,
        settings.replicate_format ?: '',
        false,
    )

    if (settings.command) {
        TECHREP_SIMULATE_FOR_COMMAND(ch_to_simulate, settings.seed, 'tsv', true)
        CUSTOM_CLUSTERCOMMAND(
            TECHREP_SIMULATE_FOR_COMMAND.out.matrices.join(TECHREP_SIMULATE_FOR_COMMAND.out.json),
            settings.command,
            settings.command_files ?: [],
        )
        TECHREP_COLLECT(
            CUSTOM_CLUSTERCOMMAND.out.labels.join(ch_chunks.map { chunk, _counts, model, _cells, _range -> [chunk, model] }),
            settings.seed,
            settings.command,
        )
        ch_labels = TECHREP_COLLECT.out.labels.join(TECHREP_COLLECT.out.json)
        ch_versions = TECHREP_SIMULATE_FOR_COMMAND.out.versions_techrep.mix(TECHREP_COLLECT.out.versions_techrep)
    }
    else {
        ch_saved = TECHREP_SIMULATE.out.matrices
            .join(TECHREP_SIMULATE.out.json)
            .join(ch_chunks)
            .map { chunk, matrices, json, _counts, _model, cells, _range -> [chunk, matrices + json, [], cells, ''] }
        TECHREP_CLUSTER(settings.replicate_format ? ch_saved : ch_chunks, settings.seed)
        ch_labels = TECHREP_CLUSTER.out.labels.join(TECHREP_CLUSTER.out.json)
        ch_versions = TECHREP_CLUSTER.out.versions_techrep
    }

    // The key's size lets a data set finish without waiting for the others. One that has lost a chunk goes no further.
    ch_gathered = ch_labels
        .map { chunk, labels, json ->
            def count = chunks(settings.replicates, settings.chunk_size ?: chunkSize(chunk, settings)).size()
            [groupKey(chunk.dataset, count), labels + json]
        }
        .groupTuple()
        .map { key, files -> [key.getGroupTarget(), files.sum().toSorted { path -> path.name }] }
        .join(ch_fitted.map { meta, counts, model, cells -> [meta.id, counts, model, cells] })
        .join(ch_datasets.map { dataset -> [dataset[0].id, dataset[0]] })
        .map { _id, labels, counts, model, cells, meta -> [meta, labels, counts, model, cells] }

    TECHREP_AGGREGATE(ch_gathered, "1-${settings.replicates}".toString())

    emit:
    model    = TECHREP_FIT.out.model // channel: [ val(meta), model ]
    results  = TECHREP_AGGREGATE.out.results // channel: [ val(meta), [ every file of the result ] ]
    report   = TECHREP_AGGREGATE.out.report // channel: [ val(meta), report.html ]
    multiqc  = TECHREP_AGGREGATE.out.multiqc // channel: [ val(meta), [ *_mqc.json ] ]
    versions = ch_versions.mix(
        TECHREP_FIT.out.versions_techrep,
        TECHREP_SIMULATE.out.versions_techrep,
        TECHREP_AGGREGATE.out.versions_techrep,
    ) // channel: [ process, tool, version ]
}

// Ranges of replicates. The first also holds replicate 0, the observed matrix.
def chunks(replicates, size) {
    return (1..(replicates as int)).collate(size as int).collect { chunk -> "${chunk.first() == 1 ? 0 : chunk.first()}-${chunk.last()}".toString() }
}

// As many replicates as fit in about ten core-minutes. Every size divides 50, so that no chunk straddles 50 or 100.
def chunkSize(meta, settings) {
    if (!meta.needs) {
        return 10
    }
    def method = meta.needs.methods[settings.method] ?: meta.needs.methods.values().first()
    // Replicates that are blended from a few cost almost nothing, but every chunk has to simulate those few.
    if (method.can_blend && settings.blend && !settings.command && !settings.replicate_format) {
        return 50
    }
    def seconds = settings.command ? meta.needs.command_seconds : method.seconds
    return [50, 25, 10, 5, 2].find { size -> size * seconds <= 600 } ?: 1
}
