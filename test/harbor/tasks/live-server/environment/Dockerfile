FROM node:22-bookworm
WORKDIR /app
COPY server.cjs /app/server.cjs
