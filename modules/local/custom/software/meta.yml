name: custom_software
description: Ask the installed programs for their versions, in a task that is never resumed
keywords:
  - versions
  - provenance
  - resume
tools:
  - bash:
      description: Starts the user's program on each matrix
      homepage: https://www.gnu.org/software/bash/
      licence:
        - GPL-3.0-or-later
      identifier: ''
input:
  - - meta:
        type: map
        description: Groovy map with an id, such as [ id:'test' ]
    - commands:
        type: map
        description: A shell command, with no single quote, for each name
output:
  tsv:
    - - meta:
          type: map
          description: Groovy map with an id, such as [ id:'test' ]
      - ${prefix}.software.tsv:
          type: file
          description: The name and the first line of output of each command that succeeded
          pattern: '*.software.tsv'
          ontologies:
            - edam: http://edamontology.org/format_3475
  versions_bash:
    - - ${task.process}:
          type: string
          description: The process
      - bash:
          type: string
          description: The tool
      - bash --version | sed -n '1s/^[^0-9]*//; 1s/[^0-9.].*//p':
          type: eval
          description: The tool's version
topics:
  versions:
    - - ${task.process}:
          type: string
          description: The process
      - bash:
          type: string
          description: The tool
      - bash --version | sed -n '1s/^[^0-9]*//; 1s/[^0-9.].*//p':
          type: eval
          description: The tool's version
authors:
  - techrep
maintainers:
  - techrep
