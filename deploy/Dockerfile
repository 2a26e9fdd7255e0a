FROM python:3.12-slim

# --build-arg EXTRAS='[mobilenet]' adds the network descriptor.
ARG EXTRAS=""
COPY . /source
RUN pip install --no-cache-dir "/source${EXTRAS}" \
    && rm -r /source \
    && whichroad simulate --out /opt/demo \
    && useradd --uid 10001 --no-create-home whichroad \
    && install -d -o whichroad /data /cache

ENV XDG_CACHE_HOME=/cache NUMBA_CACHE_DIR=/cache/numba WHICHROAD_DATA=/data
USER 10001
WORKDIR /data
ENTRYPOINT ["whichroad"]
