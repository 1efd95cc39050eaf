# Stands in for the certificate that an operator supplies at deploy time.
tls:
  enabled: true
  certificate: example certificate
  key: example key

conf:
  DEFAULT:
    enabled_ssl_apis: osapi_compute
  wsgi:
    ssl_cert_file: /etc/ssl/nova/tls.crt
    ssl_key_file: /etc/ssl/nova/tls.key
