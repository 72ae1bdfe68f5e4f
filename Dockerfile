# docker build -t numlens .
# docker run -p 127.0.0.1:8501:8501 -v numlens:/data numlens        (add --gpus all for CUDA)
#
# The server is public, since it listens on every address of the container. Open the owner's link that it prints
# (`docker logs` shows it again) to download models, start jobs and see saved work.
#
# PyPI's torch for Linux brings its own CUDA libraries and also runs on a CPU, so one image serves both.
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 \
    HF_HOME=/data/models \
    NUMLENS_HOME=/data/numlens

COPY requirements.txt pyproject.toml README.md app.py /src/
COPY .streamlit /src/.streamlit
COPY pages /src/pages
COPY numlens /src/numlens
RUN pip install -c /src/requirements.txt /src \
    && useradd --create-home --uid 1000 numlens \
    && install -d -o numlens /data

USER numlens
WORKDIR /home/numlens
VOLUME /data
EXPOSE 8501
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://localhost:8501/_stcore/health', timeout=5)"]

ENTRYPOINT ["numlens"]
CMD ["app", "--host", "0.0.0.0", "--port", "8501", "--no-browser"]
