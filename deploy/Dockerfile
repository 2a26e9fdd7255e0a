FROM python:3.14-slim-trixie

# osmium's wheel links to it, and the slim images lack it.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -r /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && whichroad simulate --out /opt/demo \
    && useradd --uid 10001 --no-create-home whichroad \
    && install -d -o whichroad /data /cache

# The matcher and the descriptor for the CPU that builds, and the matcher again for any other CPU. They stay
# out of /cache, where a volume would hide them.
RUN export WHICHROAD_CACHE=/opt/precompiled \
    && whichroad demo --out /tmp/demo \
    && python -c "import numpy, whichroad.api as api; api.describe([numpy.tri(240, dtype='uint8') * 200], 'paper')" \
    && NUMBA_CPU_NAME=generic whichroad demo --out /tmp/demo \
    && rm -r /tmp/demo /opt/precompiled/maps

ENV XDG_CACHE_HOME=/cache WHICHROAD_PRECOMPILED=/opt/precompiled WHICHROAD_DATA=/data
USER 10001
WORKDIR /data
ENTRYPOINT ["whichroad"]
