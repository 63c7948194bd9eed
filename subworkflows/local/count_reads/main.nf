include { CUSTOM_ADDSPIKES    } from '../../../modules/local/custom/addspikes'
include { HTSEQ_COUNTCELLS    } from '../../../modules/local/htseq/countcells'
include { SAMTOOLS_DEDUPCELLS } from '../../../modules/local/samtools/dedupcells'
include { STAR_ALIGNCELLS     } from '../../../modules/local/star/aligncells'
include { STAR_GENOMEGENERATE } from '../../../modules/local/star/genomegenerate'
include { STAR_STARSOLO       } from '../../../modules/local/star/starsolo'
include { TECHREP_MOLECULES   } from '../../../modules/local/techrep/molecules'

// Reads or alignments to count files: one for each cell, or one folder for each barcoded library.
// A meta map's own `reference` (with an id) and `layout` take the place of those given for all.
workflow COUNT_READS {
    take:
    ch_fastq // channel: [ val(meta), [ [ cell, fastq_1, fastq_2 or null ], ... ] ], a cell once for each lane
    ch_bam // channel: [ val(meta), [ [ cell, bam ], ... ] ]
    ch_plates // channel: [ val(meta), [ [ library, barcode reads, cDNA reads, barcodes or null ], ... ] ], once for each lane
    reference // map: [ gtf: path, fasta: path or null, spike_fasta: path or null, star_index: path or null ]
    settings // map: [ cells_per_task: integer, deduplicate: boolean, barcode_layout: string or null ]

    main:
    ch_to_align = ch_fastq.mix(ch_plates).map { meta, _rows -> referenceFor(meta, reference) }.unique()

    // Each reference is prepared once, and only if some data set needs it.
    CUSTOM_ADDSPIKES(
        ch_to_align
            .mix(ch_bam.map { meta, _rows -> referenceFor(meta, reference) })
            .unique()
            .map { name, files -> [name, files.star_index ? [] : files.fasta ?: [], files.gtf, files.spike_fasta ?: []] }
    )
    STAR_GENOMEGENERATE(
        CUSTOM_ADDSPIKES.out.fasta
            .join(CUSTOM_ADDSPIKES.out.gtf)
            .join(ch_to_align.filter { _name, files -> !files.star_index })
            .map { name, fasta, gtf, _files -> [name, fasta, gtf] }
    )
    // A given index may lack the annotation, or its spike-ins, so STARsolo is handed it again.
    ch_index = ch_to_align
        .filter { _name, files -> files.star_index }
        .join(CUSTOM_ADDSPIKES.out.gtf)
        .map { name, files, gtf -> [name, files.star_index, gtf] }
        .mix(STAR_GENOMEGENERATE.out.index.map { name, index -> [name, index, []] })
        .map { name, index, gtf -> [name, [name + [bytes: index.listFiles().sum(0L) { part -> part.size() }], index], gtf] }

    ch_align = ch_fastq
        .map { meta, lanes -> [referenceFor(meta, reference)[0], cellGroups(meta, lanes, settings.cells_per_task)] }
        .combine(ch_index, by: 0)
        .flatMap { name, groups, index, _gtf -> groups.collect { group, cells, reads1, reads2 -> [[group + [reference: name], cells, reads1, reads2.findAll()], index] } }
        .multiMap { group, index ->
            reads: group
            index: index
        }
    STAR_ALIGNCELLS(ch_align.reads, ch_align.index)

    SAMTOOLS_DEDUPCELLS(
        STAR_ALIGNCELLS.out.bam
            .map { group, bams -> withCellNames(group, bams) }
            .mix(
                ch_bam.flatMap { meta, rows ->
                    cellGroups(meta, rows, settings.cells_per_task).collect { group, cells, bams -> [group + [reference: referenceFor(meta, reference)[0]], cells, bams] }
                }
            ),
        settings.deduplicate,
    )

    ch_count = SAMTOOLS_DEDUPCELLS.out.bam
        .map { group, bams -> [group.reference, withCellNames(group, bams)] }
        .combine(CUSTOM_ADDSPIKES.out.gtf, by: 0)
        .multiMap { name, group, gtf ->
            bams: group
            gtf: [name, gtf]
        }
    HTSEQ_COUNTCELLS(ch_count.bams, ch_count.gtf)

    ch_solo = ch_plates
        .map { meta, lanes -> [referenceFor(meta, reference)[0], meta, lanes.groupBy { lane -> lane[0] }.values().toList()] }
        .combine(ch_index, by: 0)
        .flatMap { _name, meta, libraries, index, gtf -> libraries.collect { lanes -> [meta, lanes.transpose(), index, gtf] } }
        .multiMap { meta, columns, index, gtf ->
            reads: [partOf(meta, columns[0].first()) + meta.subMap(['droplets']), columns[1], columns[2], columns[3].first() ?: []]
            index: index
            gtf: [[:], gtf]
            layout: meta.layout ?: settings.barcode_layout
        }
    STAR_STARSOLO(ch_solo.reads, ch_solo.index, ch_solo.gtf, ch_solo.layout)

    TECHREP_MOLECULES(
        STAR_STARSOLO.out.counts
            .map { library, umis -> [library.dataset, library, umis] }
            .combine(ch_plates.map { meta, _lanes -> [meta.id, meta] }, by: 0)
            .map { _id, library, umis, meta -> [library + meta.subMap(['software']), umis, (meta.layout ?: settings.barcode_layout).count('N')] }
    )
    ch_molecules = TECHREP_MOLECULES.out.counts
        .join(TECHREP_MOLECULES.out.summary)
        .map { library, folder, summary -> [library.dataset, [library.id, folder, summaryOf(library, summary)]] }

    // A data set goes on as soon as it is whole, and never with some of its cells missing.
    ch_gathered = HTSEQ_COUNTCELLS.out.counts
        .flatMap { group, files -> files.collect { counts -> [group.dataset, [counts.baseName, counts, null]] } }
        .mix(ch_molecules)
        .combine(ch_fastq.mix(ch_bam, ch_plates).map { meta, rows -> [meta.id, groupKey(meta, rows*.first().toSet().size())] }, by: 0)
        .map { _id, named, key -> [key, named] }
        .groupTuple()
        .map { key, named -> [key.getGroupTarget()] + named.toSorted { part -> part[0] }.transpose() }

    emit:
    counts    = ch_gathered.map { meta, names, files, _summaries -> [meta, names, files] } // channel: [ val(meta), [ names ], [ count files or folders ] ]
    libraries = ch_gathered.map { meta, _names, _files, summaries -> [meta, summaries.findAll()] } // channel: [ val(meta), [ a map for each barcoded library ] ]
    star_logs = STAR_ALIGNCELLS.out.log_final.mix(STAR_STARSOLO.out.log_final) // channel: [ val(meta), Log.final.out ]
    alignment = STAR_ALIGNCELLS.out.alignment.mix(STAR_STARSOLO.out.alignment) // channel: [ val(meta), table of cells ]
    counting  = HTSEQ_COUNTCELLS.out.counting.mix(STAR_STARSOLO.out.counting) // channel: [ val(meta), table of cells ]
    versions  = CUSTOM_ADDSPIKES.out.versions_samtools.mix(
        STAR_GENOMEGENERATE.out.versions_star,
        STAR_ALIGNCELLS.out.versions_star,
        STAR_ALIGNCELLS.out.versions_samtools,
        SAMTOOLS_DEDUPCELLS.out.versions_samtools,
        HTSEQ_COUNTCELLS.out.versions_htseq,
        STAR_STARSOLO.out.versions_star,
        TECHREP_MOLECULES.out.versions_techrep,
    ) // channel: [ process, tool, version ]
}

// The meta map of a data set's reference, and its files.
def referenceFor(meta, usual) {
    def files = meta.reference ?: usual
    return [[id: files.id ?: 'reference'] + meta.subMap(['reads_software']), files]
}

// The meta map of a group of cells or of a library. It holds only what counting depends on, so that -resume reuses it.
def partOf(meta, id) {
    return [id: id.toString(), dataset: meta.id] + meta.subMap(['strand', 'reads_software'])
}

def summaryOf(library, json) {
    def summary = new groovy.json.JsonSlurper().parseText(json.readLines().last())
    if (summary.warning) {
        log.warn("Data set '${library.dataset}', library '${library.id}': ${summary.warning}")
    }
    return [id: library.id] + summary
}

// Groups follow the order of the rows, so that cells added at the end leave the earlier groups as they were.
// Single-end and paired-end cells cannot share a STAR run.
def cellGroups(meta, rows, size) {
    def cells = rows.groupBy { row -> row[0] }.values()
    return cells
        .groupBy { lanes -> lanes[0].size() > 2 && lanes[0][2] ? 'paired' : 'cells' }
        .collectMany { kind, alike ->
            alike
                .collate(size)
                .withIndex(1)
                .collect { group, number -> [partOf(meta, "${meta.id}.${kind}${number}")] + group.sum().transpose() }
        }
}

def withCellNames(group, files) {
    def sorted = files.toSorted { path -> path.name }
    return [group, sorted*.baseName, sorted]
}
