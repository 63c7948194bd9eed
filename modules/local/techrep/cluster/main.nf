process TECHREP_CLUSTER {
    tag "${meta.id}"
    label 'process_medium'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(matrices, stageAs: 'input/*'), path(model, stageAs: 'model/*'), path(cells, stageAs: 'cells/*'), val(replicates)
    val seed

    output:
    tuple val(meta), path("${prefix}.labels*.tsv", arity: '1..*'), emit: labels
    tuple val(meta), path("${prefix}.labels*.json", arity: '1..*'), emit: json
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    def original = "${replicates}".startsWith('0-') ? '' : '--skip-original'
    """
    cluster.py \\
        ${matrices} \\
        --out '${prefix}.labels.tsv' \\
        --seed ${seed} \\
        --threads ${task.cpus} \\
        ${model ? "--model ${model} --replicates ${replicates} ${original}" : ''} \\
        ${cells ? "--cells ${cells}" : ''} \\
        ${args}
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    touch '${prefix}.labels.tsv' '${prefix}.labels.json'
    """
}
