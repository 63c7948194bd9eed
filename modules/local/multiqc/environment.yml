channels:
  - conda-forge
  - bioconda
dependencies:
  - bioconda::multiqc=1.35
