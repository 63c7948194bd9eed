process MULTIQC {
    tag "${meta.id}"
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(files, stageAs: 'input/?/*', arity: '1..*'), path(config, stageAs: 'config/*')

    output:
    tuple val(meta), path("*.html"), emit: report
    tuple val(meta), path("*_data"), emit: data
    tuple val("${task.process}"), val('multiqc'), eval("multiqc --version | sed 's/.* //'"), emit: versions_multiqc

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    multiqc input --no-version-check --no-ai --quiet ${config ? "--config ${config}" : ''} ${args}
    """

    stub:
    """
    mkdir multiqc_data
    touch multiqc_report.html
    """
}
