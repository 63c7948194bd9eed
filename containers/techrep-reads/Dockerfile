# STAR, HTSeq and samtools, for the route from reads. Built by containers/build.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

COPY containers/techrep-reads/install /opt/source/
RUN bash /opt/source/install

ENV LANG=C.UTF-8 PYTHONNOUSERSITE=1
CMD ["/bin/bash"]
