FROM python:3.11-slim AS build

# These add LightGBM, XGBoost and OpenTelemetry's exporter. Build with --build-arg EXTRAS= to leave them out.
ARG EXTRAS="[boosting,tracing]"
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY client client
COPY workers workers
COPY migrations migrations
# The libraries' own tests and C++ headers are never used. The rest is compiled here, since a plain user cannot.
RUN python -m venv /opt/foldwise \
    && /opt/foldwise/bin/pip install --no-cache-dir --no-compile --constraint constraints.txt ".${EXTRAS}" \
    && for library in matplotlib pandas pyarrow scipy sklearn statsmodels; do \
        find /opt/foldwise/lib/python*/site-packages/"$library" -type d -name tests -prune -exec rm -r {} + || exit; \
    done \
    && rm -rf /opt/foldwise/lib/python*/site-packages/pyarrow/include \
    && /opt/foldwise/bin/python -c "import compileall; compileall.compile_dir('/opt/foldwise/lib', quiet=2)"

FROM python:3.11-slim

# LightGBM needs OpenMP. Debian keeps only its current version, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home foldwise \
    && install --directory --owner foldwise --group foldwise /data
COPY --from=build /opt/foldwise /opt/foldwise

ENV PATH="/opt/foldwise/bin:$PATH" FOLDWISE_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["foldwise", "serve", "--host", "0.0.0.0", "--port", "8000"]
