# A crashcart worker. Build it from the repository's root: docker build -f infra/Dockerfile -t crashcart .
# Debian, because Temporal's and DuckDB's binaries need glibc.
FROM node:26-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run prepare && npm prune --omit=dev --ignore-scripts

FROM node:26-bookworm-slim
# The slim image has no root certificates, which a TLS connection to Temporal needs.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY --from=build /app/data /app/data
USER node
WORKDIR /audits
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["worker"]
