# From the repository's root: docker build -f deploy/Dockerfile -t quartet .
FROM python:3.11-bookworm AS build
COPY requirements.txt native/quick-build.cmake /source/
COPY engines/voice/requirements.txt /source/voice.txt
# An image is built on one CPU and run on another, so x86-64 gets AVX2 and nothing newer.
RUN python -m venv /opt/venv \
 && CMAKE_ARGS="-DGGML_NATIVE=OFF -DCMAKE_PROJECT_INCLUDE=/source/quick-build.cmake" \
    /opt/venv/bin/pip install --no-cache-dir -r /source/requirements.txt -r /source/voice.txt

FROM python:3.11-slim-bookworm
# The C compiler builds native/kernels at the first start.
RUN apt-get update \
 && apt-get install -y --no-install-recommends gcc libc6-dev libgomp1 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 quartet \
 && install -d -o quartet /home/quartet/.cache
COPY --from=build /opt/venv /opt/venv
WORKDIR /app
COPY app.py requirements.txt README.md LICENSE ./
COPY assets assets
COPY demos demos
COPY engines engines
COPY native native

USER quartet
ENV PATH=/opt/venv/bin:$PATH QUARTET_HOST=0.0.0.0 QUARTET_PORT=7860
VOLUME /home/quartet/.cache
EXPOSE 7860
HEALTHCHECK --start-period=10m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:7860/health')"]
ENTRYPOINT ["python", "app.py"]
