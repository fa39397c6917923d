# CPU:  docker build -t geodet:0.2.0 .
# CUDA: docker build -t geodet:0.2.0-cuda --build-arg EXTRAS=postgres,cuda .
# The CPU image has no torch. PyPI's torch brings its own CUDA libraries, so both images share one base and a node
# needs only the driver. Add `train` to the extras for an image that trains; a recipe with `compile: true` also
# needs g++.
FROM python:3.11-slim-bookworm
ARG EXTRAS=postgres
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

# rasterio's wheel links to the system's expat.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source pip install "/source[$EXTRAS]"

# /tmp is the only place besides the results that geodet writes, so the root file system can be read-only.
RUN useradd --uid 10001 --home-dir /tmp --no-create-home geodet
USER 10001:10001
ENV HOME=/tmp
WORKDIR /tmp
ENTRYPOINT ["geodet"]
CMD ["--help"]
