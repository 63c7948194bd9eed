process TECHREP_SIMULATE {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(counts, stageAs: 'counts/*'), path(model, stageAs: 'model/*'), val(replicates)
    val seed
    val format
    val safe_ids

    output:
    tuple val(meta), path("replicates/${prefix}/replicate_*${suffix}", type: 'any', arity: '1..*'), emit: matrices
    tuple val(meta), path("replicates/${prefix}/replicate_*.json", arity: '0..*'), emit: json
    tuple val("${task.process}"), val('techrep'), eval('techrep --version'), topic: versions, emit: versions_techrep

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    prefix = task.ext.prefix ?: "${meta.id}"
    suffix = format == 'mtx' ? '[0-9]' : ".${format}"
    """
    simulate.py \\
        ${counts} \\
        --model ${model} \\
        --replicates ${replicates} \\
        --seed ${seed} \\
        --format ${format} \\
        --outdir 'replicates/${prefix}' \\
        --threads ${task.cpus} \\
        ${safe_ids ? '--safe-ids' : ''} \\
        ${args}
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    suffix = format == 'mtx' ? '[0-9]' : ".${format}"
    def ends = "${replicates}".tokenize('-')*.toInteger()
    def names = ((ends.size() > 1 ? ends.first() : 1)..ends.last()).collect { number -> String.format('replicate_%04d', number) }
    """
    mkdir -p 'replicates/${prefix}'
    for name in ${names.join(' ')}; do
        ${format == 'mtx' ? 'mkdir' : 'touch'} 'replicates/${prefix}'/\$name${format == 'mtx' ? '' : suffix}
        touch 'replicates/${prefix}'/\$name.json
    done
    """
}
