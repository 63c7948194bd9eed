process TECHREP_TABLE {
    tag "${meta.id}"
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(table, stageAs: 'input/*')

    output:
    tuple val(meta), path("${prefix}.tsv"), emit: tsv
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    techrep convert ${table} --table --out '${prefix}.tsv' ${args}
    """

    stub:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    // A pipeline cannot go on without its sheet, so even the stub reads it.
    """
    techrep convert ${table} --table --out '${prefix}.tsv' ${args}
    """
}
