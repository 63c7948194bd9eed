process CUSTOM_SOFTWARE {
    tag "${meta.id}"
    label 'process_single'
    cache false

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep-reads:0.2.0"

    input:
    tuple val(meta), val(commands)

    output:
    tuple val(meta), path("${prefix}.software.tsv"), emit: tsv
    tuple val("${task.process}"), val('bash'), eval("bash --version | sed -n '1s/^[^0-9]*//; 1s/[^0-9.].*//p'"), topic: versions, emit: versions_bash

    when:
    task.ext.when == null || task.ext.when

    script:
    prefix = task.ext.prefix ?: "${meta.id}"
    // The task is never resumed, since its purpose is to see a change that Nextflow cannot.
    // It has no stub: even a stub run must know which programs are there.
    """
    ask() {
        if answer=\$(bash -c "\$2" 2> /dev/null); then printf '%s\\t%s\\n' "\$1" "\$(sed -n 1p <<< "\$answer")"; fi
    }
    {
        ${commands.collect { name, command -> "ask '${name}' '${command}'" }.join('\n        ')}
    } > '${prefix}.software.tsv'
    """
}
