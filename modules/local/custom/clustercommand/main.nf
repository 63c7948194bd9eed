process CUSTOM_CLUSTERCOMMAND {
    tag "${meta.id}"
    label 'process_low'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep:0.2.0"

    input:
    tuple val(meta), path(matrices, stageAs: 'matrices/*', arity: '1..*'), path(json, stageAs: 'matrices/*', arity: '1..*')
    val command
    path files

    output:
    tuple val(meta), path("labels/*.labels.tsv", arity: '1..*'), emit: labels
    tuple val("${task.process}"), val('bash'), eval("bash --version | sed -n '1s/^[^0-9]*//; 1s/[^0-9.].*//p'"), topic: versions, emit: versions_bash

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def words = splitWords(command) + ['{matrix}', '{labels}'].findAll { place -> !command.contains(place) }
    def quoted = words.collect { word -> "'" + word.replace("'", "'\\''").replaceAll(/\{(matrix|labels|replicate|seed)\}/, '\'"\\$$1"\'') + "'" }
    // A failure keeps the program's own exit status, so that one killed for memory is tried again with more.
    // macOS has no `timeout`. Job control gives the program a process group, so that its children end with it.
    """
    within() (
        set -m
        "\${@:2}" &
        program=\$!
        { sleep \$1; touch timed_out; kill -KILL -- -\$program; } &> /dev/null &
        watchdog=\$!
        set +m
        status=0
        wait \$program 2> /dev/null || status=\$?
        kill -KILL -- -\$watchdog 2> /dev/null || true
        if [ -e timed_out ]; then exit 124; else exit \$status; fi
    )

    mkdir labels
    for matrix in matrices/*.tsv; do
        name=\$(basename \$matrix .tsv)
        labels=labels/\$name.labels.tsv
        replicate=\$((10#\${name#replicate_}))
        if [[ \$(< matrices/\$name.json) =~ \\"command_seed\\":\\ *([0-9]+) ]]; then seed=\${BASH_REMATCH[1]}; fi

        status=0
        ${args ? "within ${args}" : 'env'} ${quoted.join(' ')} < /dev/null || status=\$?
        if [ \$status -eq 124 ]; then
            echo "Replicate \$replicate: the command ran out of time." >&2
        elif [ \$status -ne 0 ]; then
            echo "Replicate \$replicate: the command failed with status \$status." >&2
        elif [ ! -s \$labels ]; then
            echo "Replicate \$replicate: the command wrote no labels." >&2
            status=1
        fi
        [ \$status -eq 0 ] || exit \$status
    done
    """

    stub:
    """
    mkdir labels
    touch ${matrices.collect { matrix -> "labels/${matrix.baseName}.labels.tsv" }.join(' ')}
    """
}

// The words of a command, as Python's shlex.split gives them: quotes and backslashes work, and nothing is expanded.
def splitWords(command) {
    def part = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)/
    if (command.replaceAll(part, '').trim()) {
        error("The command has a quote that is not closed: ${command}")
    }
    return command
        .findAll('(?:' + part + ')+')
        .collect { word ->
            word.replaceAll(part) { _match, single, quoted, escaped, bare -> single ?: quoted?.replaceAll(/\\(["\\])/, '$1') ?: escaped ?: bare ?: '' }
        }
}
