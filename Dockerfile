# scripts/image builds this. It first puts the files below into dist/image.
FROM scratch
COPY dist/image/kdoctor /usr/local/bin/kdoctor
COPY dist/image/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY dist/image/LICENSE dist/image/LICENSE-libraries /usr/share/doc/kdoctor/
ENV PATH=/usr/local/bin
# A number, so that Kubernetes can hold it against runAsNonRoot.
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/kdoctor"]
