process TECHREP_CONVERT {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), val(names), path(counts, stageAs: 'input/?/*', arity: '1..*'), path(spike_counts, stageAs: 'spikes/*'), path(cells, stageAs: 'cells/*')

    output:
    tuple val(meta), path("${prefix}.h5ad"), emit: h5ad
    tuple val(meta), path("${prefix}.size.json"), emit: size
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    // techrep names a cell or a matrix after its file, so a named input is read through a link of that name.
    def inputs = counts.withIndex().collect { source, place ->
        def format = source.name.find('(?i)\\.(h5ad|h5|hdf5|loom|xlsx|csv)(?=(\\.\\w{2,3})?$)') ?: '.txt'
        def compression = source.name.find('(?i)\\.(gz|bz2|zst)$') ?: ''
        names && names[place] ? "name ${source} 'named/${names[place]}' ${format}${compression}" : "inputs+=(${source})"
    }
    """
    name() {
        if [ -d "\$1" ]; then link=\$2; else link=\$2\$3; fi
        ln -s "../\$1" "\$link"
        inputs+=("\$link")
    }

    mkdir named
    inputs=()
    ${inputs.join('\n    ')}

    techrep convert \\
        "\${inputs[@]}" \\
        --out '${prefix}.h5ad' \\
        --needs \\
        ${spike_counts ? "--spike-counts ${spike_counts}" : ''} \\
        ${cells ? "--cells ${cells}" : ''} \\
        ${args} \\
        > '${prefix}.size.json'
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    touch '${prefix}.h5ad'
    echo '{"cells": 0, "genes": 0, "nonzeros": 0}' > '${prefix}.size.json'
    """
}
