FROM node:22-bookworm
WORKDIR /app
COPY Makefile /app/Makefile
COPY make-source.sh /tmp/make-source.sh
RUN bash /tmp/make-source.sh && rm /tmp/make-source.sh
