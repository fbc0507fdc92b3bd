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
    secureJsonData:
      password: grafana
