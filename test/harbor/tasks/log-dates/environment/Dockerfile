FROM node:22-bookworm
WORKDIR /app
COPY make-logs.awk /tmp/make-logs.awk
RUN mkdir logs && awk -v files=24 -f /tmp/make-logs.awk && rm /tmp/make-logs.awk
