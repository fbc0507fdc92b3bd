ARG NODE_IMAGE=node:20.20.2-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/mappings mappings
COPY --from=build /app/migrations migrations
COPY --from=build /app/dashboards dashboards
RUN ln -s /app/dist/cli/main.js /usr/local/bin/acs-trail \
  && install -d -o node -g node /data
ENV NODE_ENV=production ACS_TRAIL_DATA_DIR=/data
# The user node, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
VOLUME /data
ENTRYPOINT ["acs-trail"]
CMD ["serve"]
