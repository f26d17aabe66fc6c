ARG BASE=python:3.14-slim

FROM ${BASE} AS build
WORKDIR /source
COPY requirements.lock ./
RUN python3 -m venv /opt/extender \
 && /opt/extender/bin/pip install --no-cache-dir --require-hashes -r requirements.lock
COPY setup.cfg pyproject.toml README.md ./
COPY extender extender
RUN /opt/extender/bin/pip install --no-cache-dir --no-deps . \
 && /opt/extender/bin/pip check \
 && /opt/extender/bin/pip uninstall --yes pip

FROM ${BASE}
COPY --from=build /opt/extender /opt/extender
# glibc would give each request thread an arena of its own.
ENV PATH=/opt/extender/bin:$PATH MALLOC_ARENA_MAX=2
USER 65532:65532
ENTRYPOINT ["affinity-extender"]
CMD ["serve"]
