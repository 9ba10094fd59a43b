FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w ${VERSION:+-X cairn/server/version.Cairn=$VERSION}" -o /out/bin/cairn ./cmd/cairn
# Published ports do not reach loopback. Protected mode still refuses their clients until there is a password.
# A chart's command may name Redis's or Valkey's program.
RUN mkdir /out/data /out/conf \
 && ln -s cairn /out/bin/redis-server && ln -s cairn /out/bin/valkey-server \
 && sed 's|^#dir \.$|dir /data|; s|^#bind .*|bind * -::*|' cairn.conf >/out/conf/cairn.conf

FROM scratch
# For backups to S3.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin /usr/bin
COPY --from=build /src/LICENSE /LICENSE
# CONFIG REWRITE needs to own /conf as well as the file.
COPY --from=build --chown=10001:10001 /out/conf /conf
COPY --from=build --chown=10001:10001 /out/data /data
USER 10001:10001
VOLUME /data
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["/usr/bin/cairn"]
CMD ["/conf/cairn.conf"]
