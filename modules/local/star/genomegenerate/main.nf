process STAR_GENOMEGENERATE {
    tag "${meta.id}"
    label 'process_high'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep-reads:0.2.0"

    input:
    tuple val(meta), path(fasta, stageAs: 'genome.fa'), path(gtf, stageAs: 'genes.gtf')

    output:
    tuple val(meta), path("${prefix}"), emit: index
    tuple val("${task.process}"), val('star'), eval('STAR --version'), topic: versions, emit: versions_star

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    def memory = task.memory ? "--limitGenomeGenerateRAM ${(task.memory.toBytes() * 0.9).toLong()}" : ''
    // The STAR manual's formulas for small genomes and for genomes of many sequences.
    """
    samtools faidx genome.fa
    scaling=\$(awk '
        function capped_log2(x, cap) { x = int(log(x) / log(2)); return x < cap ? x : cap }
        { bases += \$2 }
        END { print "--genomeSAindexNbases", capped_log2(sqrt(bases) / 2, 14), "--genomeChrBinNbits", capped_log2(bases / NR + 256, 18) }
    ' genome.fa.fai)

    mkdir index.tmp
    STAR \\
        --runMode genomeGenerate \\
        --genomeDir index.tmp \\
        --genomeFastaFiles genome.fa \\
        --sjdbGTFfile genes.gtf \\
        --runThreadN ${task.cpus} \\
        \$scaling \\
        ${memory} \\
        ${args}
    mv index.tmp '${prefix}'
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    mkdir '${prefix}'
    touch '${prefix}'/{Genome,SA,SAindex,chrName.txt}
    """
}
