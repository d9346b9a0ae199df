FROM python:3.15-slim

WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY ivt_stream ivt_stream
RUN pip install --no-cache-dir .
COPY replay replay

# The first start compiles the filter for the machine that it runs on.
ENV NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
ENTRYPOINT ["ivt-stream"]
CMD ["--help"]
