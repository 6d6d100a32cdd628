FROM python:3.11.15-slim-bookworm

WORKDIR /opt/server
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt && useradd --create-home mlflow
COPY auth.ini start-server ./

USER mlflow
WORKDIR /home/mlflow
CMD ["/opt/server/start-server"]
