apiVersion: 1
datasources:
  - name: Jaeger
    uid: acs-trail-jaeger
    type: jaeger
    access: proxy
    url: http://jaeger:16686
  - name: Ledger
    uid: acs-trail-ledger
    type: grafana-postgresql-datasource
    isDefault: true
    url: postgres:5432
    user: grafana
    jsonData:
      database: acs_trail
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 4
    secureJsonData:
      password: grafana
  - name: Prometheus
    uid: acs-trail-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
