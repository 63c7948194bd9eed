process TECHREP_FIT {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(counts, stageAs: 'counts/*'), path(spikes, stageAs: 'spikes/*'), path(cells, stageAs: 'cells/*'), path(noise_from, stageAs: 'noise/*')
    val seed

    output:
    tuple val(meta), path("${prefix}.model"), emit: model
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    fit.py \\
        ${counts} \\
        --out '${prefix}.model' \\
        --seed ${seed} \\
        --threads ${task.cpus} \\
        ${spikes ? "--spikes ${spikes}" : ''} \\
        ${cells ? "--cells ${cells}" : ''} \\
        ${noise_from ? "--noise-from ${noise_from}" : ''} \\
        ${args}
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    touch '${prefix}.model'
    """
}
