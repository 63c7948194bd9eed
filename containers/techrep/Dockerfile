# techrep, its scripts and MultiQC. Built by containers/build.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

COPY containers/techrep/install-libraries containers/techrep/requirements.txt /opt/source/image/
RUN bash /opt/source/image/install-libraries

COPY containers/techrep/install-package containers/techrep/processor_family.py /opt/source/image/
COPY pyproject.toml README.md LICENSE /opt/source/
COPY bin /opt/source/bin
COPY src /opt/source/src
RUN bash /opt/source/image/install-package

ENV PATH=/opt/techrep/bin:$PATH LANG=C.UTF-8 NUMBA_CACHE_DIR=/opt/techrep/numba
CMD ["/bin/bash"]
