FROM python:3.11-slim-bookworm

# pg_dump and pg_restore, for `agentops backup`. They must be of the server's version.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client-15 \
    && rm -rf /var/lib/apt/lists/*

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
COPY requirements.txt /opt/agentops/
RUN pip install --no-deps --requirement /opt/agentops/requirements.txt
COPY . /opt/agentops/
RUN pip install --no-deps /opt/agentops && pip check

# A new volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home agentops \
    && install --directory --owner agentops --group agentops --mode 700 /data
ENV AGENTOPS_HOME=/data
USER 10001:10001
WORKDIR /home/agentops
EXPOSE 8000
ENTRYPOINT ["agentops"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
