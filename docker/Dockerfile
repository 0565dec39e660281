# Build from the root of the checkout. docs/deployment.md has the commands.
FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/polypdesk/bin:$PATH
WORKDIR /source
COPY constraints.txt ./
# The package index that holds PyTorch's CPU builds. The default builds add gigabytes for CUDA.
ARG TORCH_INDEX
RUN python -m venv /opt/polypdesk \
    && pip install -c constraints.txt --no-deps \
        --index-url "${TORCH_INDEX:?Give the build argument TORCH_INDEX}" torch torchvision
COPY pyproject.toml README.md ./
COPY app app
COPY core core
COPY db db
COPY pages pages
RUN pip install -c constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home polypdesk \
    && install -d -o polypdesk -g polypdesk -m 700 /data /backups
COPY --from=build /opt/polypdesk /opt/polypdesk
ENV PATH=/opt/polypdesk/bin:$PATH POLYPDESK_HOME=/data HF_HOME=/data/cache/huggingface
USER 10001
VOLUME /data
EXPOSE 8501
ENTRYPOINT ["polypdesk"]
CMD ["serve", "--host", "0.0.0.0"]
