# Both images. From the repository's root:
#   docker build -f gpu-images/Dockerfile --target cuda -t saidwhen-cuda .
#   docker build -f gpu-images/Dockerfile --target cpu -t saidwhen .

FROM python:3.12-slim AS build
# Faust has no wheel for aarch64.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
RUN python -m venv /opt/saidwhen
ENV PATH=/opt/saidwhen/bin:$PATH SAIDWHEN_CACHE_DIR=/opt/cache PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY schemas schemas
COPY config config
COPY app app
RUN pip install --constraint constraints.txt '.[aws]'

FROM build AS build-cpu
RUN pip install --constraint constraints.txt '.[screen]'
# Those that transcribe. The gate needs its own two whatever they are.
ARG MODELS="parakeet small large-v3-turbo"
# ONNX writes Parakeet's weights for their owner alone.
RUN saidwhen models tiny base $MODELS --annotators && chmod -R a+rX /opt/cache

FROM build AS build-cuda
# CTranslate2 4.9 carries the CUDA 12 runtime inside it, loads cuBLAS 12, and no longer uses cuDNN.
# The host supplies only the driver.
RUN pip install --constraint constraints.txt '.[gpu]'
ARG MODELS="large-v3-turbo"
RUN saidwhen models tiny base $MODELS && chmod -R a+rX /opt/cache

FROM python:3.12-slim AS runtime
# For subtitles that are burnt into clips.
RUN apt-get update && apt-get install --yes --no-install-recommends fonts-dejavu-core fonts-noto-core fonts-noto-cjk libfribidi0 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --home-dir /tmp --no-create-home saidwhen && install -d -o saidwhen /scratch /objects
ENV PATH=/opt/saidwhen/bin:$PATH SAIDWHEN_CACHE_DIR=/opt/cache SAIDWHEN_DATA_DIR=/scratch
USER 10001
ENTRYPOINT ["saidwhen"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=build-cuda /opt /opt

FROM runtime AS cpu
COPY --from=build-cpu /opt /opt
