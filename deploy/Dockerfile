# From the project's root:  docker build -f deploy/Dockerfile -t l1-mcda .
FROM python:3.15-slim-trixie AS build
COPY pyproject.toml README.md /source/
COPY mcda /source/mcda
COPY pipeline /source/pipeline
RUN python -m venv /opt/mcda && /opt/mcda/bin/pip install --no-cache-dir "/source[s3]"

FROM python:3.15-slim-trixie
# Without OpenMP, numba aborts the process when two threads enter pynndescent.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home mcda \
    && install --directory --owner mcda /var/cache/mcda /data
COPY --from=build /opt/mcda /opt/mcda
COPY deploy/warm_cache.py /opt/mcda/

# numba's cache holds for one CPU model, so compile for a level that every node has.
# Use "generic" on Arm, and on x86 processors without AVX2.
ARG CPU=x86-64-v3
ENV PATH=/opt/mcda/bin:$PATH \
    NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/var/cache/mcda/numba
USER 10001
WORKDIR /data
# numba ignores a cache that it cannot write to, and the container may run under another user.
RUN python /opt/mcda/warm_cache.py && chmod -R a+rwX /var/cache/mcda
CMD ["mcda", "nightly", "/data/nightly.toml"]
