# BASE needs Python 3.11 or later with venv, a shell, and sleep.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv /opt/koordinator \
    && /opt/koordinator/bin/pip install --no-cache-dir /source \
    && /opt/koordinator/bin/pip uninstall --yes py-rattler pip

FROM ${BASE}
LABEL org.opencontainers.image.title="koordinator" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/koordinator /opt/koordinator
ENV PATH=/opt/koordinator/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 65534:65534
CMD ["koordctl", "--help"]
