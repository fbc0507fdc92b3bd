apiVersion: 1
providers:
  - name: acs-trail
    folder: acs-trail
    type: file
    options:
      path: /etc/acs-trail/dashboards
