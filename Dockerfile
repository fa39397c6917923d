# CPU:  docker build -t geodet:0.1.0 .
# CUDA: docker build -t geodet:0.1.0-cuda --build-arg TORCH_INDEX=https://pypi.org/simple .
# PyPI's torch brings its own CUDA libraries, so both images share one base and a node needs only the driver.
FROM python:3.11-slim-bookworm
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

# rasterio's wheel links to the system's expat.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*
RUN pip install --index-url "$TORCH_INDEX" torch
RUN --mount=target=/source pip install "/source[postgres]"

# /tmp is the only place besides the results that geodet writes, so the root file system can be read-only.
RUN useradd --uid 10001 --home-dir /tmp --no-create-home geodet
USER 10001:10001
ENV HOME=/tmp
WORKDIR /tmp
ENTRYPOINT ["geodet"]
CMD ["--help"]
