# One image for the server and the worker. compose.yaml runs both, with PostgreSQL.
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/thoughtline \
    && /opt/thoughtline/bin/pip install --no-cache-dir --constraint constraints.txt '.[postgres,typesense]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/thoughtline /opt/thoughtline
RUN useradd --uid 10001 --user-group --create-home --home-dir /data thoughtline
ENV PATH=/opt/thoughtline/bin:$PATH
USER 10001:10001
# The home folder holds the models, which are downloaded at the first start.
WORKDIR /data
VOLUME /data
EXPOSE 8765
ENTRYPOINT ["thoughtline"]
CMD ["serve", "--host", "0.0.0.0"]
