channels:
  - conda-forge
  - bioconda
dependencies:
  - bioconda::htseq=1.99.2
  - bioconda::samtools=1.16.1
  - bioconda::star=2.7.10b
