ARG BASE=docker.io/library/busybox:1.37
FROM ${BASE}
COPY operator.sh /operator.sh
USER 65532
ENTRYPOINT ["sh", "/operator.sh"]
