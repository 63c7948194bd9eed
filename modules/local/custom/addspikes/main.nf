process CUSTOM_ADDSPIKES {
    tag "${meta.id}"
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "localhost/techrep-reads:0.2.0"

    input:
    tuple val(meta), path(fasta, stageAs: 'genome/*'), path(gtf, stageAs: 'genes/*'), path(spikes, stageAs: 'spikes/*')

    output:
    tuple val(meta), path("${prefix}.fa"), emit: fasta, optional: true
    tuple val(meta), path("${prefix}.gtf"), emit: gtf
    tuple val("${task.process}"), val('samtools'), eval("samtools version | sed -n '1s/.* //p'"), topic: versions, emit: versions_samtools

    when:
    task.ext.when == null || task.ext.when

    script:
    prefix = task.ext.prefix ?: "${meta.id}"
    // Spike-ins that the genome or the annotation has already are not added again: their reads would be ambiguous.
    """
    set -o pipefail
    plain() { gzip -cdf "\$@" | tr -d '\\r' | awk NF; }

    plain ${gtf} > genes.tmp
    ${fasta ? "plain ${fasta} > genome.tmp" : ''}
    if ${spikes ? 'true' : 'false'}; then
        plain ${spikes} | awk '/^>/ { printf "%s%s\\n", (NR > 1 ? "\\n" : ""), \$1; next } { printf "%s", \$1 } END { print "" }' > spikes.tmp
        samtools faidx spikes.tmp
        awk -F '\\t' -v OFS='\\t' '
            FILENAME == "genes.tmp" { annotated[\$1]; next }
            !(\$1 in annotated) { print \$1, "spike_in", "exon", 1, \$2, ".", "+", ".", "gene_id \\"" \$1 "\\"; transcript_id \\"" \$1 "\\"; gene_name \\"" \$1 "\\";" }
        ' genes.tmp spikes.tmp.fai > added.gtf.tmp
        cat added.gtf.tmp >> genes.tmp
        if [ -e genome.tmp ]; then
            awk 'FILENAME == "genome.tmp" { if (/^>/) present[\$1]; next } /^>/ { add = !(\$1 in present) } add' genome.tmp spikes.tmp > added.fa.tmp
            cat added.fa.tmp >> genome.tmp
        fi
    fi
    mv genes.tmp '${prefix}.gtf'
    ${fasta ? "mv genome.tmp '${prefix}.fa'" : ''}
    """

    stub:
    prefix = task.ext.prefix ?: "${meta.id}"
    """
    touch '${prefix}.fa' '${prefix}.gtf'
    """
}
