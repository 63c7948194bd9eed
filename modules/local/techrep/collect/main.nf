process TECHREP_COLLECT {
    tag "${meta.id}"
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(tables, stageAs: 'input/*'), path(model, stageAs: 'model/*')
    val seed
    val command

    output:
    tuple val(meta), path("${prefix}.labels.tsv", arity: '1..*'), emit: labels
    tuple val(meta), path("${prefix}.labels.json", arity: '1..*'), emit: json
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    def quoted = "'" + command.replace("'", "'\\''") + "'"
    """
    cluster.py \\
        --collect ${tables} \\
        --model ${model} \\
        --command ${quoted} \\
        --seed ${seed} \\
        --out '${prefix}.labels.tsv' \\
        ${args}
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    touch '${prefix}.labels.tsv' '${prefix}.labels.json'
    """
}
