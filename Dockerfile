# The Beam worker image for Flink and Dataflow, and Dataflow's Flex Template launcher.
# Both versions must match those of whatever submits the job.
ARG BEAM_VERSION=2.77.0
ARG PYTHON_VERSION=3.14
ARG LAUNCHER_IMAGE=gcr.io/dataflow-templates-base/python314-template-launcher-base:latest

FROM --platform=linux/amd64 apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION} AS beam
FROM --platform=linux/amd64 ${LAUNCHER_IMAGE} AS launcher

# The kernels below are built for x86-64, which is what Dataflow's workers have by default.
FROM --platform=linux/amd64 python:${PYTHON_VERSION}-slim
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/

# Numba keys its cache by processor, so the kernels are built for a fixed one: x86-64 with AVX2.
ENV NUMBA_CPU_NAME=x86-64-v3 \
    NUMBA_CPU_FEATURES=+avx2 \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 \
    FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/heavyhitters/template/launch.py

WORKDIR /opt/heavyhitters
COPY setup.py README.md ./
COPY summaries summaries
COPY pipelines pipelines
COPY template template
RUN pip install --no-cache-dir "apache-beam==${BEAM_VERSION}" ".[gcp,aws]" \
    && rm -rf build summaries pipelines ./*.egg-info \
    && NO_GCE_CHECK=true python -m heavyhitters.pipelines.cli.warm_up

ENTRYPOINT ["/opt/apache/beam/boot"]
