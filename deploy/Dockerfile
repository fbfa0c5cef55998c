# Build from the top of the repository: docker build -f deploy/Dockerfile -t fairlog .
# The full image, as compiling the engine needs a C compiler.
FROM python:3.13 AS build
WORKDIR /src
COPY requirements requirements
RUN python -m venv /opt/build \
 && /opt/build/bin/pip install --no-cache-dir --require-hashes -r requirements/build.txt -r requirements/runtime.txt \
 && /opt/build/bin/pip install --no-cache-dir --require-hashes -c requirements/dev.txt mypy setuptools \
 && python -m venv /opt/fairlog \
 && /opt/fairlog/bin/pip install --no-cache-dir --require-hashes -r requirements/runtime.txt
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY schemas schemas
COPY services services
RUN HATCH_BUILD_HOOK_ENABLE_CUSTOM=true /opt/build/bin/python -m hatchling build -t wheel \
 && /opt/fairlog/bin/pip install --no-cache-dir --no-deps dist/*.whl

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --create-home fairlog && install -d -o fairlog -g fairlog /var/lib/fairlog/archive
COPY --from=build /opt/fairlog /opt/fairlog
ENV PATH=/opt/fairlog/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /home/fairlog
EXPOSE 9100
ENTRYPOINT ["fairlog"]
CMD ["--help"]
