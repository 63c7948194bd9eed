process TECHREP_MOLECULES {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(umis, stageAs: 'umis/*'), val(umi_length)

    output:
    tuple val(meta), path("counts/${prefix}"), emit: counts
    tuple val(meta), path("${prefix}.molecules.json"), emit: summary
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    // Counts that STARsolo was told to deduplicate in some other way are taken as they are.
    """
    if [ -e ${umis}/umiDedup-Exact.mtx ]; then reading='--umi-length ${umi_length}'; else reading=--keep-empty; fi

    mkdir counts
    techrep convert ${umis} \$reading --out counts/matrix.mtx ${args} > '${prefix}.molecules.json'
    mv counts/matrix.mtx 'counts/${prefix}'
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    mkdir -p 'counts/${prefix}'
    for name in matrix.mtx features.tsv barcodes.tsv; do gzip -n < /dev/null > 'counts/${prefix}'/\$name.gz; done
    echo '{"cells": 0, "genes": 0, "nonzeros": 0}' > '${prefix}.molecules.json'
    """
}
