process SAMTOOLS_DEDUPCELLS {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep-reads:0.2.0"

    input:
    tuple val(meta), val(cells), path(bams, stageAs: 'input/cell*', arity: '1..*')
    val deduplicate

    output:
    tuple val(meta), path("filtered/*.bam", arity: '1..*'), emit: bam
    tuple val("${task.process}"), val('samtools'), eval("samtools version | sed -n '1s/.* //p'"), topic: versions, emit: versions_samtools

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def args2 = task.ext.args2 ?: ''
    def threads = "--threads ${task.cpus - 1}"
    // Sorting by name first makes the choice among duplicates independent of the aligner's threads.
    // fixmate takes the paired flag off a read whose mate is absent, and htseq-count refuses a file that mixes the
    // two kinds: awk gives the flag back, and marks the mate as unmapped.
    def removal = """
            | samtools fixmate -m -O sam - - \\
            | awk -F '\\t' -v OFS='\\t' '!/^@/ && \$2 % 2 == 0 && int(\$2 / 64) % 4 { \$2 += 1 + (int(\$2 / 8) % 2 ? 0 : 8) } 1' \\
            | samtools sort ${threads} -u -T by_position - \\
            | samtools markdup -r -u ${args2} - - \\
            | samtools sort ${threads} -n -u -T deduplicated -
    """.trim()
    """
    set -o pipefail
    filter() {
        samtools view -u --exclude-flags SECONDARY,SUPPLEMENTARY ${args} "\$2" \\
            | samtools sort ${threads} -n -u -T by_name - ${deduplicate ? removal : ''} \\
            | samtools view ${threads} -1 -o "filtered/\$1.bam" -
    }

    mkdir filtered
    ${[cells, bams].transpose().collect { cell, bam -> "filter '${cell}' ${bam}" }.join('\n    ')}
    """

    stub:
    """
    mkdir filtered
    touch ${cells.collect { cell -> "'filtered/${cell}.bam'" }.join(' ')}
    """
}
