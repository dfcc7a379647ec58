FROM python:3.11-slim AS build

# "[boosting]" adds LightGBM and XGBoost. Build with --build-arg EXTRAS= to leave them out.
ARG EXTRAS="[boosting]"
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY client client
COPY workers workers
COPY migrations migrations
RUN python -m venv /opt/foldwise \
    && /opt/foldwise/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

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
